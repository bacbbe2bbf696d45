#include "runtime/priority.h"

#include <sched.h>
#include <unistd.h>

#include "base/monitor.h"

/* A controller with a longer gap between steps is either abandoned, or too slow for a short wait to matter.
 */
static const double FAVOURED_SECONDS = 60;

typedef struct ComputeThread {
    struct ComputeThread *next;
    pid_t thread;
    atomic_bool yielded;
} ComputeThread;

/* Any other thread that wakes displaces an idle one at once, which niceness does not ensure. */
static void yield(ComputeThread *entry) {
    entry->yielded = sched_setscheduler(entry->thread, SCHED_IDLE, &(struct sched_param){0}) == 0;
}

void priority_favour_steps(Priority *priority) {
    const double now = clock_seconds();
    if (atomic_exchange(&priority->favoured_until, now + FAVOURED_SECONDS) > now)
        return;
    pthread_mutex_lock(&priority->lock);
    for (ComputeThread *entry = priority->threads; entry; entry = entry->next)
        yield(entry);
    pthread_mutex_unlock(&priority->lock);
}

void priority_reset(Priority *priority) {
    priority->favoured_until = 0;
}

bool priority_favours_steps(const Priority *priority) {
    return clock_seconds() < priority->favoured_until;
}

static void enrol(Priority *priority, ComputeThread *entry) {
    entry->thread = gettid();
    pthread_mutex_lock(&priority->lock);
    entry->next = priority->threads;
    priority->threads = entry;
    const bool favoured = priority_favours_steps(priority);
    pthread_mutex_unlock(&priority->lock);
    if (favoured) /* outside the lock, since it may give up the core */
        yield(entry);
}

static void withdraw(Priority *priority, const ComputeThread *entry) {
    pthread_mutex_lock(&priority->lock);
    ComputeThread **link = &priority->threads;
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    pthread_mutex_unlock(&priority->lock);
}

static void host_helper(void *priority, void (*work)(void *), void *argument) {
    ComputeThread entry = {0};
    enrol(priority, &entry);
    work(argument);
    withdraw(priority, &entry);
}

void priority_init(Priority *priority, int cores) {
    *priority = (Priority){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .cores = {.count = cores, .host = host_helper, .context = priority}};
}

bool priority_run_here(Priority *priority, Computation computation, bool *yielded, Error *error) {
    ComputeThread entry = {0};
    enrol(priority, &entry);
    const bool done =
        parallel_run(&priority->cores, computation.arena, computation.body, computation.context, error);
    withdraw(priority, &entry);
    *yielded = entry.yielded;
    return done;
}

typedef struct {
    Priority *priority;
    Computation computation;
    Error *error;
    bool done;
} ThreadCall;

static void *run_call(void *context) {
    ThreadCall *call = context;
    call->done = priority_run_here(call->priority, call->computation, &(bool){false}, call->error);
    return NULL;
}

bool priority_run_apart(Priority *priority, Computation computation, Error *error) {
    ThreadCall call = {priority, computation, error, false};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_call, &call) != 0)
        return error_set(error, ERROR_RESOURCE, "cannot start a thread to compute on");
    pthread_join(thread, NULL);
    return call.done;
}
