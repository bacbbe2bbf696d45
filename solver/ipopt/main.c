/* The program that runs in Ipopt's process, and the only one that links Ipopt. child.c starts it. */
#include <IpStdCInterface.h>
#include <err.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/names.h"
#include "ipopt/protocol.h"

#define UNUSED __attribute__((unused))

typedef struct {
    FILE *in, *out;
} IpoptChannel;

static bool get(const IpoptChannel *channel, void *items, size_t size, size_t count) {
    return fread(items, size, count, channel->in) == count;
}

/* An error shows when the stream is flushed. */
static void put(const IpoptChannel *channel, const void *items, size_t size, size_t count) {
    fwrite(items, size, count, channel->out);
}

static void put_with_point(const IpoptChannel *channel, IpoptQuestion question, const double *x, int n) {
    put(channel, &question, sizeof question, 1);
    if (question.moved)
        put(channel, x, sizeof *x, (size_t)n);
}

static bool is_granted(const IpoptChannel *channel) {
    double granted;
    return fflush(channel->out) == 0 && get(channel, &granted, sizeof granted, 1) && granted != 0;
}

static Bool ask_values(const IpoptChannel *channel, IpoptTopic topic, int n, const double *x, Bool moved,
                       double *values, int count) {
    put_with_point(channel, (IpoptQuestion){.topic = topic, .moved = moved}, x, n);
    return is_granted(channel) && get(channel, values, sizeof *values, (size_t)count);
}

static Bool ask_pattern(const IpoptChannel *channel, IpoptTopic topic, int *rows, int *columns, int count) {
    put(channel, &(IpoptQuestion){.topic = topic}, sizeof(IpoptQuestion), 1);
    return is_granted(channel) && get(channel, rows, sizeof *rows, (size_t)count) &&
           get(channel, columns, sizeof *columns, (size_t)count);
}

static Bool evaluate_cost(int n, double *x, Bool moved, double *cost, void *channel) {
    return ask_values(channel, ASK_COST, n, x, moved, cost, 1);
}

static Bool evaluate_constraints(int n, double *x, Bool moved, int m, double *values, void *channel) {
    return ask_values(channel, ASK_CONSTRAINTS, n, x, moved, values, m);
}

static Bool evaluate_gradient(int n, double *x, Bool moved, double *gradient, void *channel) {
    return ask_values(channel, ASK_GRADIENT, n, x, moved, gradient, n);
}

static Bool evaluate_jacobian(int n, double *x, Bool moved, UNUSED int m, int count, int *rows, int *columns,
                              double *values, void *channel) {
    return values ? ask_values(channel, ASK_JACOBIAN, n, x, moved, values, count)
                  : ask_pattern(channel, ASK_JACOBIAN_PATTERN, rows, columns, count);
}

static Bool evaluate_hessian(int n, double *x, Bool moved, double cost_weight, int m, double *multipliers,
                             UNUSED Bool new_multipliers, int count, int *rows, int *columns, double *values,
                             void *channel) {
    if (!values)
        return ask_pattern(channel, ASK_HESSIAN_PATTERN, rows, columns, count);
    put_with_point(channel, (IpoptQuestion){ASK_HESSIAN, moved, .cost_weight = cost_weight}, x, n);
    put(channel, multipliers, sizeof *multipliers, (size_t)m);
    return is_granted(channel) && get(channel, values, sizeof *values, (size_t)count);
}

static Bool after_iteration(UNUSED int mode, int iteration, double cost, double violation, UNUSED double dual,
                            UNUSED double mu, UNUSED double length, UNUSED double damping,
                            UNUSED double dual_step, UNUSED double primal_step, UNUSED int trials,
                            void *channel) {
    put(channel, &(IpoptQuestion){ASK_TO_GO_ON, .iteration = iteration, .cost = cost, .violation = violation},
        sizeof(IpoptQuestion), 1);
    return is_granted(channel);
}

static void set_options(IpoptProblem problem, const IpoptTask *task) {
    char *const texts[][2] = {{"sb", "yes"},
                              {"option_file_name", ""},
                              {"nlp_scaling_method", "none"},
                              {"warm_start_init_point", task->warm ? "yes" : "no"}};
    const struct {
        char *name;
        double value;
    } numbers[] = {{"tol", task->tolerance},
                   {"constr_viol_tol", NLP_FEASIBLE},
                   {"bound_relax_factor", 0},
                   {"mu_init", task->first_mu},
                   {"warm_start_bound_push", task->warm_push},
                   {"warm_start_bound_frac", task->warm_push},
                   {"warm_start_mult_bound_push", task->warm_push}};
    for (int i = 0; i < COUNT_OF(texts); i++)
        AddIpoptStrOption(problem, texts[i][0], texts[i][1]);
    for (int i = 0; i < COUNT_OF(numbers); i++)
        AddIpoptNumOption(problem, numbers[i].name, numbers[i].value);
    AddIpoptIntOption(problem, "print_level", 0);
    AddIpoptIntOption(problem, "max_iter", task->max_iterations);
    AddIpoptIntOption(problem, "acceptable_iter", 0);
    /* It refuses more equations than unknowns, unless it is told to look for those that repeat. */
    if (task->constraints >= task->variables)
        AddIpoptStrOption(problem, "dependency_detector", "mumps");
    SetIntermediateCallback(problem, after_iteration);
}

static NlpStatus translate(enum ApplicationReturnStatus status) {
    switch (status) {
    case Solve_Succeeded:
        return NLP_CONVERGED;
    case Infeasible_Problem_Detected:
        return NLP_INFEASIBLE;
    case Maximum_Iterations_Exceeded:
        return NLP_ITERATION_LIMIT;
    case Diverging_Iterates:
        return NLP_UNBOUNDED;
    case Invalid_Number_Detected:
        return NLP_UNDEFINED;
    default:
        return NLP_STALLED;
    }
}

/* `numbers` holds what followed the task, and then a zero for each constraint. */
static void solve(IpoptChannel *channel, const IpoptTask *task, double *numbers) {
    const int n = task->variables, m = task->constraints;
    double *lower = numbers, *upper = lower + n, *x = upper + n, *below = x + n, *above = below + n,
           *multipliers = above + n, *zeros = multipliers + m;
    enum ApplicationReturnStatus status = Invalid_Problem_Definition;
    IpoptProblem problem = CreateIpoptProblem(n, lower, upper, m, zeros, zeros, task->jacobian_entries,
                                              task->hessian_entries, 0, evaluate_cost, evaluate_constraints,
                                              evaluate_gradient, evaluate_jacobian, evaluate_hessian);
    if (problem) {
        set_options(problem, task);
        status = IpoptSolve(problem, x, NULL, NULL, multipliers, below, above, channel);
        FreeIpoptProblem(problem);
    }
    if (status == Insufficient_Memory)
        errx(EXIT_FAILURE, "out of memory");
    put(channel, &(IpoptQuestion){ASK_NO_MORE, .status = translate(status)}, sizeof(IpoptQuestion), 1);
    put(channel, x, sizeof *x, ipopt_iterate_size(task));
    fflush(channel->out);
}

int main(void) {
    prctl(PR_SET_NAME, IPOPT_PROCESS_NAME);
    IpoptChannel channel = {fdopen(STDIN_FILENO, "r"), fdopen(STDIN_FILENO, "w")};
    if (!channel.in || !channel.out)
        errx(EXIT_FAILURE, "out of memory");
    for (IpoptTask task; get(&channel, &task, sizeof task, 1);) {
        const size_t count = 2 * (size_t)task.variables + ipopt_iterate_size(&task);
        double *numbers = calloc(count + (size_t)task.constraints + 1, sizeof *numbers);
        if (!numbers)
            errx(EXIT_FAILURE, "out of memory");
        if (get(&channel, numbers, sizeof *numbers, count))
            solve(&channel, &task, numbers);
        free(numbers);
        malloc_trim(0); /* while it waits, its memory counts in nobody's budget */
    }
    return EXIT_SUCCESS;
}
