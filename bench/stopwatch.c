/* Preloaded into a program, prints the microseconds from the end of its loading to its exit on standard
 * error. Loading libcurl takes milliseconds, and varies by more than a small call takes. */
#include <stdio.h>
#include <time.h>

static struct timespec start;

__attribute__((constructor)) static void begin(void) {
    clock_gettime(CLOCK_MONOTONIC, &start);
}

__attribute__((destructor)) static void end(void) {
    fflush(stdout);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    fprintf(stderr, "%f\n",
            1e6 * (double)(now.tv_sec - start.tv_sec) + 1e-3 * (double)(now.tv_nsec - start.tv_nsec));
}
