#include "base/parallel.h"

#include <pthread.h>
#include <time.h>

#include "base/monitor.h"
#include "base/numbers.h"

/* Other programs may hold the cores, and a helper that waits for one with an item in hand holds its loop up.
 * So loops are timed for a few of the scheduler's slices, and unless they got more than one core, helpers
 * rest: twice as long each time, until trials take a fiftieth of the time. */
static const double TRIAL_SECONDS = 0.02, LEAST_GAIN = 1.05, FIRST_REST = 0.02, LONGEST_REST = 1;
static const struct timespec PAUSE = {.tv_nsec = 2000000}; /* between a displaced helper's looks for a core */

typedef struct Loop {
    struct Loop *outer; /* the next older that is open, on any thread */
    ParallelBody *body;
    void *context;
    int count, slots;
    atomic_int claimed;
    unsigned helped;    /* a bit for each slot that a helper holds */
    double helpers_cpu; /* seconds */
} Loop;

typedef struct {
    Cores *cores;
    atomic_int working; /* its threads that count as busy */
    _Atomic double resting_until;

    pthread_mutex_t lock; /* for the rest, and for the loops' `helped` and `helpers_cpu` */
    pthread_cond_t wanted, left;
    Loop *loops;
    pthread_t helpers[MOST_THREADS];
    int started, free; /* helpers, and those of them that are in no loop */
    bool over;
    double trial_seconds, trial_cpu, rest;
} Team;

static _Thread_local Team *own_team;
static _Thread_local bool is_helper;

static double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void count_busy(Team *team, int change) {
    team->working += change;
    team->cores->busy += change;
}

static int idle_cores(const Team *team) {
    return team->cores->count - team->cores->busy;
}

static bool run_item(Loop *loop, int slot) {
    const int item = loop->claimed++;
    if (item < loop->count)
        loop->body(loop->context, item, slot);
    return item < loop->count;
}

static int free_slot(const Loop *loop) {
    return __builtin_ctz(~(loop->helped | 1));
}

/* The oldest has the largest items. */
static Loop *loop_to_help(const Team *team) {
    Loop *found = NULL;
    for (Loop *loop = team->loops; loop; loop = loop->outer)
        if (loop->claimed < loop->count && free_slot(loop) < loop->slots)
            found = loop;
    return found;
}

/* Called, and returns, with the lock held. */
static void help(Team *team, Loop *loop) {
    const int slot = free_slot(loop);
    loop->helped |= 1u << slot;
    team->free--;
    count_busy(team, 1);
    pthread_mutex_unlock(&team->lock);
    const double began = thread_seconds();
    while (idle_cores(team) >= 0 && run_item(loop, slot))
        continue;
    const double cpu = thread_seconds() - began;
    pthread_mutex_lock(&team->lock);
    count_busy(team, -1);
    team->free++;
    loop->helpers_cpu += cpu;
    loop->helped &= ~(1u << slot);
    if (!loop->helped)
        pthread_cond_broadcast(&team->left);
}

static void serve(void *argument) {
    Team *team = own_team = argument;
    is_helper = true;
    pthread_mutex_lock(&team->lock);
    while (!team->over) {
        Loop *loop = idle_cores(team) > 0 ? loop_to_help(team) : NULL;
        if (loop)
            help(team, loop);
        else
            pthread_cond_wait(&team->wanted, &team->lock);
    }
    pthread_mutex_unlock(&team->lock);
}

static void *start_helper(void *argument) {
    const Cores *cores = ((Team *)argument)->cores;
    if (cores->host)
        cores->host(cores->context, serve, argument);
    else
        serve(argument);
    return NULL;
}

/* Before each of the caller's items, since cores may fall idle during a long loop. True if it called any. */
static bool wake_helpers(Team *team, const Loop *loop) {
    const int useful = min_int(loop->slots, loop->count - loop->claimed) - 1;
    const int wanted = min_int(useful, idle_cores(team));
    if (wanted <= 0 || clock_seconds() < team->resting_until)
        return false;
    pthread_mutex_lock(&team->lock);
    const int lacking = min_int(wanted, loop->slots - 1 - __builtin_popcount(loop->helped));
    while (team->free < lacking && team->started < MOST_THREADS &&
           pthread_create(&team->helpers[team->started], NULL, start_helper, team) == 0)
        team->started++, team->free++;
    pthread_mutex_unlock(&team->lock);
    for (int i = 0; i < lacking; i++)
        pthread_cond_signal(&team->wanted);
    return true;
}

/* A helper in the middle of a long task gives its core back by waiting, unless it is the last at work. */
static void make_way(Team *team) {
    if (!is_helper || idle_cores(team) >= 0)
        return;
    count_busy(team, -1);
    while (idle_cores(team) <= 0 && team->working > 0)
        nanosleep(&PAUSE, NULL);
    count_busy(team, 1);
}

static void judge_help(Team *team, double seconds, double cpu) {
    team->trial_seconds += seconds;
    team->trial_cpu += cpu;
    if (team->trial_seconds < TRIAL_SECONDS)
        return;
    const bool paid = team->trial_cpu > LEAST_GAIN * team->trial_seconds;
    team->rest = paid ? 0 : clamp(2 * team->rest, FIRST_REST, LONGEST_REST);
    team->resting_until = clock_seconds() + team->rest;
    team->trial_seconds = team->trial_cpu = 0;
}

/* With the lock held. While it waits, this thread's core is free to help with the helpers' own loops. */
static void close_loop(Team *team, Loop *loop) {
    Loop **link = &team->loops;
    while (*link != loop)
        link = &(*link)->outer;
    *link = loop->outer;
    count_busy(team, -1);
    while (loop->helped)
        pthread_cond_wait(&team->left, &team->lock);
    count_busy(team, 1);
}

static void share_loop(Team *team, Loop *loop) {
    const double began = clock_seconds(), cpu = thread_seconds();
    pthread_mutex_lock(&team->lock);
    loop->outer = team->loops;
    team->loops = loop;
    pthread_mutex_unlock(&team->lock);
    bool called = false;
    do
        called |= wake_helpers(team, loop);
    while (run_item(loop, 0));
    pthread_mutex_lock(&team->lock);
    close_loop(team, loop);
    if (called)
        judge_help(team, clock_seconds() - began, thread_seconds() - cpu + loop->helpers_cpu);
    pthread_mutex_unlock(&team->lock);
}

int parallel_threads(void) {
    return own_team ? min_int(max_int(own_team->cores->count, 1), MOST_THREADS) : 1;
}

void parallel_for(int count, int slots, ParallelBody *body, void *context) {
    Loop loop = {.body = body, .context = context, .count = count};
    loop.slots = min_int(min_int(slots, count), parallel_threads());
    if (own_team)
        make_way(own_team);
    if (own_team && loop.slots > 1)
        share_loop(own_team, &loop);
    else
        for (int item = 0; item < count; item++)
            body(context, item, 0);
}

bool parallel_run(Cores *cores, Arena *arena, bool (*body)(void *, Error *), void *context, Error *error) {
    Team team = {.cores = cores,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .wanted = PTHREAD_COND_INITIALIZER,
                 .left = PTHREAD_COND_INITIALIZER};
    own_team = &team;
    count_busy(&team, 1);
    const bool done = arena_try(arena, body, context, error);
    count_busy(&team, -1);
    own_team = NULL;
    pthread_mutex_lock(&team.lock);
    team.over = true;
    pthread_mutex_unlock(&team.lock);
    pthread_cond_broadcast(&team.wanted);
    for (int i = 0; i < team.started; i++)
        pthread_join(team.helpers[i], NULL);
    return done;
}
