#include "runtime/priority.h"

#include <sched.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/monitor.h"

/* A controller with a longer gap between steps is either abandoned, or too slow for a short wait to matter.
 */
static const double FAVOURED_SECONDS = 60;
/* How long a thread that has yielded waits for another call: far longer than the gaps in a flood. */
static const double SPARE_SECONDS = 0.1;

typedef struct ComputeThread {
    LIST_ENTRY(ComputeThread) link;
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
    for (ComputeThread *entry = LIST_FIRST(&priority->threads); entry; entry = LIST_NEXT(entry, link))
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
    LIST_INSERT_HEAD(&priority->threads, entry, link);
    const bool favoured = priority_favours_steps(priority);
    pthread_mutex_unlock(&priority->lock);
    if (favoured) /* outside the lock, since it may give up the core */
        yield(entry);
}

static void withdraw(Priority *priority, ComputeThread *entry) {
    pthread_mutex_lock(&priority->lock);
    LIST_REMOVE(entry, link);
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
                           .called = PTHREAD_COND_INITIALIZER,
                           .none_apart = PTHREAD_COND_INITIALIZER,
                           .cores = {.count = cores, .host = host_helper, .context = priority}};
    STAILQ_INIT(&priority->calls);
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

typedef struct ApartCall {
    Priority *priority;
    Computation computation;
    Error *error;
    bool done;
    sem_t ended;
    STAILQ_ENTRY(ApartCall) link;
} ApartCall;

/* For a spare thread. NULL if none comes in time. */
static ApartCall *await_call(Priority *priority) {
    const struct timespec until = clock_timespec(clock_seconds() + SPARE_SECONDS);
    pthread_mutex_lock(&priority->lock);
    for (int status = 0; status == 0 && STAILQ_EMPTY(&priority->calls) && priority_favours_steps(priority);)
        status = pthread_cond_clockwait(&priority->called, &priority->lock, CLOCK_MONOTONIC, &until);
    ApartCall *call = STAILQ_FIRST(&priority->calls);
    if (call)
        STAILQ_REMOVE_HEAD(&priority->calls, link);
    else
        priority->spare--;
    pthread_mutex_unlock(&priority->lock);
    return call;
}

/* A thread that has yielded stays for further calls. Linux's scheduler (EEVDF) makes a thread wait until the
 * others have had their share, and forgets what one has overdrawn when it ends. So a stream of short-lived
 * threads would keep a step waiting, even under SCHED_IDLE. */
static void *run_calls(void *first) {
    Priority *priority = ((ApartCall *)first)->priority;
    for (ApartCall *call = first; call;) {
        bool yielded;
        call->done = priority_run_here(priority, call->computation, &yielded, call->error);
        priority->spare += yielded; /* in time for the caller's next call */
        sem_post(&call->ended);
        call = yielded ? await_call(priority) : NULL;
    }
    pthread_mutex_lock(&priority->lock);
    if (--priority->apart == 0)
        pthread_cond_signal(&priority->none_apart);
    pthread_mutex_unlock(&priority->lock);
    return NULL;
}

static bool hand_to_spare(Priority *priority, ApartCall *call) {
    pthread_mutex_lock(&priority->lock);
    const bool handed = priority->spare > 0 && priority_favours_steps(priority);
    if (handed) {
        priority->spare--;
        STAILQ_INSERT_TAIL(&priority->calls, call, link);
    }
    pthread_mutex_unlock(&priority->lock);
    if (handed)
        pthread_cond_signal(&priority->called);
    return handed;
}

static bool start_thread(Priority *priority, ApartCall *call) {
    pthread_t thread;
    priority->apart++;
    if (pthread_create(&thread, NULL, run_calls, call) == 0)
        return pthread_detach(thread) == 0;
    priority->apart--;
    return error_set(call->error, ERROR_RESOURCE, "cannot start a thread to compute on");
}

bool priority_run_apart(Priority *priority, Computation computation, Error *error) {
    ApartCall call = {priority, computation, error, .done = false};
    sem_init(&call.ended, 0, 0);
    if (hand_to_spare(priority, &call) || start_thread(priority, &call))
        while (sem_wait(&call.ended) != 0)
            continue; /* interrupted by a signal */
    sem_destroy(&call.ended);
    return call.done;
}

void priority_stop(Priority *priority) {
    priority_reset(priority);
    pthread_mutex_lock(&priority->lock);
    pthread_cond_broadcast(&priority->called);
    while (priority->apart > 0)
        pthread_cond_wait(&priority->none_apart, &priority->lock);
    pthread_mutex_unlock(&priority->lock);
}
