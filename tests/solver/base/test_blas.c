#include <pthread.h>

#include "base/blas.h"
#include "support.h"

enum { THREADS = 200, OPENBLAS_BUFFERS = 128 };

static atomic_int inside;
static pthread_mutex_t hold = PTHREAD_MUTEX_INITIALIZER;

/* Stays in its call until the test lets go, as a thread does that has lost its core. */
static void linger(int *company) {
    *company = ++inside;
    pthread_mutex_lock(&hold);
    pthread_mutex_unlock(&hold);
    inside--;
}

static void *call(void *company) {
    WITH_BLAS_BUFFER(linger(company));
    return NULL;
}

static void callers_never_outnumber_the_buffers(void **state) {
    (void)state;
    pthread_t threads[THREADS];
    int company[THREADS];
    pthread_mutex_lock(&hold);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, call, &company[i]), 0);
        sched_yield();
    }
    pthread_mutex_unlock(&hold);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_in_range(company[i], 1, OPENBLAS_BUFFERS / 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(callers_never_outnumber_the_buffers)};
    return RUN_TESTS(tests);
}
