#include "ipopt/child.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>

#include "base/embed.h"
#include "ipopt/protocol.h"
#include "ipopt/subprocess.h"

EMBED(ipopt_program, "costate-ipopt");

/* Between looks at the monitor, and at the process's memory and priority. */
static const double WATCH_SECONDS = 0.02;
enum { OWN_BYTES = 16 << 20 }; /* what the libraries may hold with no problem in them; they take 2 to 4 MB */
/* Starting one takes longer than a small solve. A solve mostly follows another at once, so a few suffice. */
enum { MOST_SPARES = 4 };

static struct {
    pthread_mutex_t lock;
    Subprocess items[MOST_SPARES];
    int count;
} spares = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct IpoptChild {
    Subprocess process;
    Arena *arena;
    const Monitor *monitor;
    size_t allowed_bytes;
    double next_watch;
    bool kept;
};

static bool pop_spare(Subprocess *process) {
    pthread_mutex_lock(&spares.lock);
    const bool found = spares.count > 0;
    if (found)
        *process = spares.items[--spares.count];
    pthread_mutex_unlock(&spares.lock);
    return found;
}

static bool push_spare(Subprocess process) {
    pthread_mutex_lock(&spares.lock);
    const bool fits = spares.count < MOST_SPARES;
    if (fits)
        spares.items[spares.count++] = process;
    pthread_mutex_unlock(&spares.lock);
    return fits;
}

/* One that has yielded cannot regain its priority. */
static bool take_spare(Subprocess *process) {
    for (; pop_spare(process); subprocess_end(process))
        if (subprocess_is_running(process) && sched_getscheduler(process->id) == sched_getscheduler(0))
            return true;
    return false;
}

static void release(void *context) {
    IpoptChild *child = context;
    if (!child->kept || !push_spare(child->process))
        subprocess_end(&child->process);
}

static void start(Arena *arena, Subprocess *process) {
    const SubprocessProgram program = {IPOPT_PROCESS_NAME, ipopt_program, EMBEDDED_SIZE(ipopt_program),
                                       "OPENBLAS_NUM_THREADS=1", WATCH_SECONDS};
    const int cause = subprocess_start(arena, &program, process);
    if (cause)
        arena_raise(arena, ERROR_CRASHED, "Ipopt's process could not start from memory, by way of /proc: %s",
                    strerror(cause));
}

IpoptChild *ipopt_child_take(Arena *arena, const Monitor *monitor, size_t bytes) {
    IpoptChild *child = NEW(arena, IpoptChild, 1);
    *child = (IpoptChild){.arena = arena,
                          .monitor = monitor,
                          .allowed_bytes = bytes + OWN_BYTES,
                          .next_watch = clock_seconds() + WATCH_SECONDS};
    if (!take_spare(&child->process))
        start(arena, &child->process);
    arena_defer(arena, release, child);
    return child;
}

/* The process stands in for this thread, so it yields when that has, and draws on the same budget. */
static void watch(IpoptChild *child) {
    if (clock_seconds() < child->next_watch)
        return;
    child->next_watch = clock_seconds() + WATCH_SECONDS;
    if (sched_getscheduler(0) == SCHED_IDLE)
        sched_setscheduler(child->process.id, SCHED_IDLE, &(struct sched_param){0});
    const size_t held = subprocess_memory(&child->process);
    if (held > child->allowed_bytes) {
        arena_reserve(child->arena, held - child->allowed_bytes, 1);
        child->allowed_bytes = held;
    }
}

/* Takes what send() or recv() returned. */
static bool advance(IpoptChild *child, ssize_t moved, size_t *done) {
    const bool silent = moved < 0 && (errno == EAGAIN || errno == EINTR);
    if (moved <= 0 && !silent)
        arena_raise(child->arena, ERROR_CRASHED, "Ipopt's process %s",
                    subprocess_explain_end(child->arena, &child->process));
    watch(child);
    *done += silent ? 0 : (size_t)moved;
    return !silent || !monitor_stopped(child->monitor);
}

bool ipopt_child_send(IpoptChild *child, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;)
        if (!advance(child,
                     send(child->process.channel, (const char *)bytes + done, size - done, MSG_NOSIGNAL),
                     &done))
            return false;
    return true;
}

bool ipopt_child_receive(IpoptChild *child, void *bytes, size_t size) {
    for (size_t done = 0; done < size;)
        if (!advance(child, recv(child->process.channel, (char *)bytes + done, size - done, 0), &done))
            return false;
    return true;
}

void ipopt_child_keep(IpoptChild *child) {
    child->kept = true;
}
