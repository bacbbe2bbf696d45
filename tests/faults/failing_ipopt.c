/* For LD_PRELOAD: makes Ipopt misbehave in the way that the file $FAILING_IPOPT names, if that is not empty.
 */
#include <IpStdCInterface.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GREEDY_BYTES = 100 << 20 };

static void misbehave(const char *how) {
    if (strcmp(how, "crash") == 0)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    if (strcmp(how, "exit") == 0) { /* as MUMPS does */
        puts("\n ** MPI_ABORT called");
        exit(EXIT_SUCCESS);
    }
    if (strcmp(how, "grow") == 0 && mmap(NULL, GREEDY_BYTES, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
        abort();
    pause();
}

enum ApplicationReturnStatus IpoptSolve(IpoptProblem ipopt_problem, double *x, double *g, double *obj_val,
                                        double *mult_g, double *mult_x_L, double *mult_x_U,
                                        UserDataPtr user_data) {
    char how[16];
    FILE *file = fopen(getenv("FAILING_IPOPT"), "r");
    if (fgets(how, sizeof how, file))
        misbehave(how);
    fclose(file);
    __typeof__(IpoptSolve) *const real = dlsym(RTLD_NEXT, "IpoptSolve");
    return real(ipopt_problem, x, g, obj_val, mult_g, mult_x_L, mult_x_U, user_data);
}
