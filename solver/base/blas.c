#include "base/blas.h"

#include <semaphore.h>

/* Debian's build has 128. Its own threads keep up to 63. */
enum { FREE_BUFFERS = 64 };

static sem_t buffers;

__attribute__((constructor)) static void count_buffers(void) {
    sem_init(&buffers, 0, FREE_BUFFERS);
}

void blas_enter(void) {
    while (sem_wait(&buffers) != 0) /* a signal came */
        continue;
}

void blas_leave(void) {
    sem_post(&buffers);
}
