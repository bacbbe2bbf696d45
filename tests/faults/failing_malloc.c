/* For LD_PRELOAD: makes malloc() and its kin fail at random, in the daemon and in its libraries.
 *
 * FAILING_MALLOC names a file that holds a Control, which the test changes as the daemon runs. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"

typedef struct {
    atomic_uint one_in; /* 0 for never */
    atomic_uint calls, failures;
} Control;

static Control *control;

__attribute__((constructor)) static void map_control(void) {
    const char *path = getenv("FAILING_MALLOC");
    const int file = path ? open(path, O_RDWR) : -1;
    void *mapped = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(file);
    control = mapped;
}

static _Thread_local bool spared __attribute__((tls_model("initial-exec")));

/* AddressSanitizer calls this as each thread starts, and gives up if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    spared = true;
    __typeof__(pthread_getattr_np) *next = dlsym(RTLD_NEXT, __func__);
    const int failure = next(thread, attributes);
    spared = false;
    return failure;
}

static bool fails(void) {
    const unsigned one_in = control && !spared ? control->one_in : 0;
    if (!one_in || random_bits(&(Random){control->calls++}) % one_in)
        return false;
    control->failures++;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments bring their own
#define INTERPOSE(name, parameters, arguments)    \
    void *name parameters {                       \
        static __typeof__(name) *_Atomic next;    \
        if (!next)                                \
            next = dlsym(RTLD_NEXT, #name);       \
        return fails() ? NULL : (*next)arguments; \
    }
// NOLINTEND(bugprone-macro-parentheses)

INTERPOSE(malloc, (size_t size), (size))
INTERPOSE(calloc, (size_t count, size_t size), (count, size))
INTERPOSE(realloc, (void *memory, size_t size), (memory, size))
INTERPOSE(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
