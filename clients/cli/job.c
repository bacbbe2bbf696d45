#include "job.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "common/json_scan.h"
#include "common/problem.h"
#include "progress.h"
#include "report.h"

static volatile sig_atomic_t caught;

static void note(int signal_number) {
    caught = signal_number;
}

void catch_interruptions(void) {
    static const int SIGNALS[] = {SIGINT, SIGTERM};
    for (int i = 0; i < COUNT_OF(SIGNALS); i++) {
        struct sigaction before;
        sigaction(SIGNALS[i], NULL, &before);
        if (before.sa_handler != SIG_IGN) /* as a shell leaves it for a command in the background */
            sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESETHAND}, NULL);
    }
}

int interruption(void) {
    return caught;
}

/* An interruption does not stop this call, whose reply says what to cancel. A job that ends within its 0.2 s
 * needs no second call. */
const char *job_submit(Session *session, const char *request) {
    const char *path = with_query(session, "/v1/jobs", "wait", option(session, OPTION_DETACH) ? NULL : "0.2");
    if (!caught)
        return session_call(session, (CostateRequest){.path = path, .body = request});
    session_fail(session, STATUS_UNSOLVED, "interrupted");
    return NULL;
}

const char *job_cancel(Session *session, const char *collection, const char *id) {
    const char *path = arena_printf(session->arena, "%s/cancel", resource_path(session, collection, id));
    return session_call(session, (CostateRequest){"POST", .path = path});
}

static bool has_ended(const cJSON *job) {
    return strcmp(text_of(job, "state"), "queued") != 0 && strcmp(text_of(job, "state"), "running") != 0;
}

static void draw_event(const char *data, void *context) {
    Arena *arena = context;
    const ArenaMark mark = arena_mark(arena);
    progress_draw(arena, cJSON_Parse(json_abridge_series(arena, data)));
    arena_rewind(arena, mark);
}

static const char *wait_once(Session *session, const char *path) {
    if (progress_is_wanted()) {
        const char *ended =
            session_call(session, (CostateRequest){.path = arena_printf(session->arena, "%s/events", path),
                                                   .stop = &caught,
                                                   .on_event = draw_event,
                                                   .context = session->arena});
        progress_erase();
        if (!ended)
            return NULL;
    }
    return session_call(session,
                        (CostateRequest){.path = with_query(session, path, "wait", "30"), .stop = &caught});
}

const char *job_await(Session *session, const char *job, bool own) {
    const cJSON *summary = outline(session, job);
    if (!summary)
        return NULL;
    const char *id = text_of(summary, "id"), *path = resource_path(session, "jobs", id);
    while (summary && !has_ended(summary)) {
        job = caught ? NULL : wait_once(session, path);
        summary = outline(session, job);
    }
    if (summary)
        return job;
    if (caught && own) {
        job = job_cancel(session, "jobs", id);
        if (job)
            return job;
    } else if (caught) {
        session_fail(session, STATUS_UNSOLVED, "interrupted");
    }
    if (problem_of(&session->error) != PROBLEM_UNKNOWN_JOB)
        session->hint =
            arena_printf(session->arena, "The job is kept: 'costate jobs wait %s' follows it.", id);
    return NULL;
}

bool job_report(Session *session, const char *job) {
    const char *result = job ? json_scan_member(job, "result") : NULL;
    const cJSON *summary = outline(session, job);
    if (!summary)
        return false;
    if (json_member(summary, "result"))
        return report_result(session, text_of(summary, "type"), result);
    if (json_member(summary, "error"))
        session_fail(session, STATUS_UNSOLVED, "%s failed: %s", text_of(summary, "id"),
                     text_of(summary, "error"));
    else
        session_fail(session, STATUS_UNSOLVED, "%s is %s", text_of(summary, "id"), text_of(summary, "state"));
    snprintf(session->error.path, sizeof session->error.path, "%s", text_of(summary, "pointer"));
    return false;
}
