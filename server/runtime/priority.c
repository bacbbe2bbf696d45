#include "runtime/priority.h"

#include <sched.h>
#include <unistd.h>

#include "base/monitor.h"

/* A controller that has been quiet for longer is forgotten, or too slow to mind. */
static const double URGENT_SECONDS = 60;

typedef struct Runner {
    struct Runner *next;
    pid_t thread;
    atomic_bool yielded;
} Runner;

/* Any other thread that wakes displaces an idle one at once, which niceness does not ensure. */
static void yield(Runner *runner) {
    runner->yielded = sched_setscheduler(runner->thread, SCHED_IDLE, &(struct sched_param){0}) == 0;
}

void priority_urge(Priority *priority) {
    const double now = clock_seconds();
    if (atomic_exchange(&priority->urgent_until, now + URGENT_SECONDS) > now)
        return;
    pthread_mutex_lock(&priority->lock);
    for (Runner *runner = priority->runners; runner; runner = runner->next)
        yield(runner);
    pthread_mutex_unlock(&priority->lock);
}

void priority_relax(Priority *priority) {
    priority->urgent_until = 0;
}

bool priority_is_urgent(const Priority *priority) {
    return clock_seconds() < priority->urgent_until;
}

bool priority_run_here(Priority *priority, Computation computation, bool *yielded, Error *error) {
    Runner runner = {.thread = gettid()};
    pthread_mutex_lock(&priority->lock);
    runner.next = priority->runners;
    priority->runners = &runner;
    const bool urgent = priority_is_urgent(priority);
    pthread_mutex_unlock(&priority->lock);
    if (urgent) /* outside the lock, since it may give up the core */
        yield(&runner);

    const bool done = arena_try(computation.arena, computation.body, computation.context, error);

    pthread_mutex_lock(&priority->lock);
    Runner **link = &priority->runners;
    while (*link != &runner)
        link = &(*link)->next;
    *link = runner.next;
    pthread_mutex_unlock(&priority->lock);
    *yielded = runner.yielded;
    return done;
}

typedef struct {
    Priority *priority;
    Computation computation;
    Error *error;
    bool done;
} Errand;

static void *run_errand(void *context) {
    Errand *errand = context;
    errand->done = priority_run_here(errand->priority, errand->computation, &(bool){false}, errand->error);
    return NULL;
}

bool priority_run_apart(Priority *priority, Computation computation, Error *error) {
    Errand errand = {priority, computation, error, false};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_errand, &errand) != 0)
        return error_set(error, ERROR_RESOURCE, "cannot start a thread to compute on");
    pthread_join(thread, NULL);
    return errand.done;
}
