#include "exercise.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/controller.h"
#include "api/policy.h"
#include "api/task_types.h"
#include "api/variants.h"
#include "base/numbers.h"
#include "common/csv_export.h"
#include "control/live.h"

enum { POLLS_PER_SECOND = 1000, MOST_STEPS = 8, MOST_VARIANTS = 2, CONTROLLER_BUDGET = 16 << 20 };

static double polls_left;

/* Time is counted in how often the work asks whether to stop, so that an input does the same on any machine.
 */
static void allow(double seconds) {
    polls_left = lesser(seconds, 1) * POLLS_PER_SECOND;
}

bool __wrap_monitor_stopped(const Monitor *monitor) {
    return monitor && --polls_left < 0;
}

static void expect(bool holds, const char *property, const Error *error) {
    if (!holds)
        fprintf(stderr, "%s, but: %s (at '%s')\n", property, error->message, error->path);
    assert(holds);
}

const cJSON *parse_own(Arena *arena, const char *text) {
    Error error;
    const cJSON *json = json_parse(arena, text, strlen(text), &error);
    expect(json, "what is written is JSON", &error);
    return json;
}

void assert_explained(const Error *error) {
    assert(error->kind != ERROR_NONE && *error->message && (!*error->path || *error->path == '/'));
}

static bool blames_a_field(const Error *error) {
    return (error->kind == ERROR_INVALID || error->kind == ERROR_AMBIGUOUS) && *error->path;
}

static bool find_nothing(void *context, Arena *arena, DocumentKind kind, const char *id, Document *document,
                         Error *error) {
    (void)context, (void)arena, (void)document;
    return error_set(error, ERROR_NOT_FOUND, "there is no %s '%.64s'", DOCUMENT_KIND_NAMES[kind], id);
}

static const Library EMPTY_LIBRARY = {find_nothing, NULL};

/* A request that fails validation is run too, as /v1/plan runs it. */
static bool serve_task(Reading in) {
    Task task;
    if (!task_decode(in, &EMPTY_LIBRARY, NULL, &task))
        return false;
    Error refusal = {0};
    const bool valid = task.type->validate(in.arena, task.request, &refusal);
    if (!valid)
        assert_explained(&refusal);

    Outcome outcome;
    allow(task.time_limit);
    if (!task_run(in.arena, &task, (Monitor){0}, &outcome, in.error)) {
        expect(!valid || !blames_a_field(in.error), "validation finds every wrong field", in.error);
        return false;
    }
    expect(valid || !blames_a_field(&refusal), "what runs is valid", &refusal);
    if (outcome.product.id) {
        parse_own(in.arena, outcome.product.text);
        parse_own(in.arena, outcome.product.summary);
    }
    Text csv = {.arena = in.arena};
    if (!export_result(&csv, parse_own(in.arena, text_string(&outcome.result)), &refusal))
        assert_explained(&refusal);
    return true;
}

static bool serve_batch(Reading in) {
    Variants variants;
    if (!read_variants(in, &variants))
        return false;
    for (int i = 0; i < min_int(variants.count, MOST_VARIANTS); i++) {
        const cJSON *patch = parse_own(in.arena, variants.patches[i]);
        if (!serve_task(reading_at(in, variant_apply(in.arena, variants.request.json, patch))))
            return false;
    }
    return true;
}

/* Nobody can post a policy, so only the question varies. */
static bool ask_policy(Reading question) {
    static const char POLICY[] = "{\"horizon\": 1, \"states\": [{\"name\": \"x\", \"min\": -1, \"max\": 1}], "
                                 "\"controls\": [{\"name\": "
                                 "\"u\", \"min\": -2, \"max\": 2, \"offset\": 0, \"scale\": 1, \"layers\": "
                                 "[{\"weights\": [[1, 2]]}]}]}";
    Text reply = {.arena = question.arena};
    return policy_answer(question, parse_own(question.arena, POLICY), &reply) &&
           parse_own(question.arena, text_string(&reply));
}

static LiveController *build(Arena *arena, StoredController stored, Error *error) {
    const char *file_id = arena_printf(arena, "f%x", (unsigned)getpid());
    LiveController *live = live_create(stored, file_id, CONTROLLER_BUDGET, NULL, NULL, error);
    if (!live)
        return NULL;
    live_note_deleted(live); /* so that it leaves no files for the next */
    arena_defer(arena, live_release, live);
    allow(1);
    return live_build(live, error) ? live : NULL;
}

static void take_step(LiveController *live, Reading step) {
    Text reply = {.arena = step.arena};
    allow(0.2);
    *step.error = (Error){0};
    if (!live_step(live, step, (IdempotencyKey){0}, &reply)) {
        assert_explained(step.error);
        return;
    }
    const cJSON *controls = json_member(parse_own(step.arena, text_string(&reply)), "control");
    for (const cJSON *control = controls->child; control; control = control->next)
        assert(cJSON_IsNumber(control));
}

static bool serve_controller(Reading in) {
    StoredController stored = {.id = "controller"};
    if (!controller_detach(reading_at(in, json_member(in.json, "controller")), &EMPTY_LIBRARY, &stored.body,
                           &stored.changes))
        return false;
    LiveController *live = build(in.arena, stored, in.error);
    if (!live)
        return false;
    parse_own(in.arena, live_summary(live, in.arena));
    const cJSON *step = json_member(in.json, "steps")->child;
    for (int i = 0; step && i < MOST_STEPS; i++, step = step->next)
        take_step(live, reading_at(in, step));

    StoredController restarted;
    if (live_unsaved(live, in.arena, &restarted, in.error)) {
        restarted.body = stored.body;
        restarted.changes = restarted.changes ? restarted.changes : stored.changes;
        if (build(in.arena, restarted, in.error))
            return true;
    }
    expect(in.error->kind != ERROR_INVALID, "a controller survives a restart", in.error);
    return false;
}

bool has_steps(const cJSON *request) {
    return json_member(request, "controller") && json_member(request, "steps");
}

bool exercise(Reading request) {
    return has_steps(request.json)                ? serve_controller(request)
           : json_member(request.json, "request") ? serve_batch(request)
           : json_member(request.json, "state")   ? ask_policy(request)
                                                  : serve_task(request);
}
