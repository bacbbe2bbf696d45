/* One real-time controller of acados, for acados_peer.py: Gauss-Newton on a quadratic cost, a step of RK4 per
 * interval, and HPIPM after partial condensing. The system's functions come from CasADi. */
#include <stdlib.h>

#include "acados_c/external_function_interface.h"
#include "acados_c/ocp_nlp_interface.h"

#define DECLARE(f)                                                                                    \
    int f(const double **, double **, int *, double *, void *), f##_work(int *, int *, int *, int *); \
    const int *f##_sparsity_in(int), *f##_sparsity_out(int);                                          \
    int f##_n_in(void), f##_n_out(void)
#define GENERATED(f)                                                                                  \
    (external_function_casadi) {                                                                      \
        .casadi_fun = f, .casadi_work = f##_work, .casadi_n_in = f##_n_in, .casadi_n_out = f##_n_out, \
        .casadi_sparsity_in = f##_sparsity_in, .casadi_sparsity_out = f##_sparsity_out                \
    }
DECLARE(rates);
DECLARE(sensitivities);
DECLARE(path);
DECLARE(path_jacobian);

enum { MAX_STEPS = 100, MAX_VARIABLES = 64, FUNCTIONS_PER_STEP = 4 };

typedef struct {
    int count, *index;
    double *low, *high;
} Limits;

typedef struct {
    int n, m, steps;
    double period;
    double *weights, *reference, *end_weights, *end_reference, *start;
    Limits states, controls, path;
} Problem;

static ocp_nlp_plan_t *plan;
static ocp_nlp_config *config;
static ocp_nlp_dims *dims;
static ocp_nlp_in *in;
static ocp_nlp_out *out;
static ocp_nlp_solver *solver;
static void *options;
static external_function_casadi functions[MAX_STEPS * FUNCTIONS_PER_STEP];
static int function_count, counting[MAX_VARIABLES]; /* 0, 1, 2, ... */

/* The sizes at one node. */
typedef struct {
    int nu, nbx, nbu, nh, nsbx, nsh;
} Node;

static Node node_at(const Problem *p, int k, bool soft) {
    const bool last = k == p->steps;
    const int nh = last ? 0 : p->path.count;
    return (Node){.nu = last ? 0 : p->m,
                  .nbx = k ? p->states.count : p->n,
                  .nbu = last ? 0 : p->controls.count,
                  .nh = nh,
                  .nsbx = soft && k ? p->states.count : 0,
                  .nsh = soft ? nh : 0};
}

static void choose_methods(int steps) {
    plan = ocp_nlp_plan_create(steps);
    plan->nlp_solver = SQP_RTI;
    plan->ocp_qp_solver_plan.qp_solver = PARTIAL_CONDENSING_HPIPM;
    plan->relaxed_ocp_qp_solver_plan.qp_solver = PARTIAL_CONDENSING_HPIPM;
    plan->regularization = NO_REGULARIZE;
    plan->globalization = FIXED_STEP;
    for (int k = 0; k <= steps; k++)
        plan->nlp_cost[k] = LINEAR_LS, plan->nlp_constraints[k] = BGH;
    for (int k = 0; k < steps; k++)
        plan->nlp_dynamics[k] = CONTINUOUS_MODEL, plan->sim_solver_plan[k].sim_solver = ERK;
    config = ocp_nlp_config_create(*plan);
}

static void set_sizes(const Problem *p, bool soft) {
    int nx[MAX_STEPS + 1], nu[MAX_STEPS + 1], ns[MAX_STEPS + 1], none[MAX_STEPS + 1] = {0};
    for (int k = 0; k <= p->steps; k++) {
        const Node node = node_at(p, k, soft);
        nx[k] = p->n, nu[k] = node.nu, ns[k] = node.nsbx + node.nsh;
    }
    dims = ocp_nlp_dims_create(config);
    ocp_nlp_dims_set_opt_vars(config, dims, "nx", nx);
    ocp_nlp_dims_set_opt_vars(config, dims, "nu", nu);
    ocp_nlp_dims_set_opt_vars(config, dims, "ns", ns);
    ocp_nlp_dims_set_opt_vars(config, dims, "nz", none);
    ocp_nlp_dims_set_opt_vars(config, dims, "np", none);
    for (int k = 0; k <= p->steps; k++) {
        Node node = node_at(p, k, soft);
        ocp_nlp_dims_set_constraints(config, dims, k, "nbx", &node.nbx);
        ocp_nlp_dims_set_constraints(config, dims, k, "nbu", &node.nbu);
        ocp_nlp_dims_set_constraints(config, dims, k, "nh", &node.nh);
        ocp_nlp_dims_set_constraints(config, dims, k, "nsbx", &node.nsbx);
        ocp_nlp_dims_set_constraints(config, dims, k, "nsh", &node.nsh);
        ocp_nlp_dims_set_constraints(config, dims, k, "nbxe", &(int){k ? 0 : p->n});
        ocp_nlp_dims_set_cost(config, dims, k, "ny", &(int){p->n + node.nu});
    }
}

static void set_options(int steps, int blocks, char *mode, int warm) {
    options = ocp_nlp_solver_opts_create(config, dims);
    for (int k = 0; k < steps; k++) {
        ocp_nlp_solver_opts_set_at_stage(config, options, k, "dynamics_num_steps", &(int){1});
        ocp_nlp_solver_opts_set_at_stage(config, options, k, "dynamics_num_stages", &(int){4});
    }
    ocp_nlp_solver_opts_set(config, options, "qp_cond_N", &blocks);
    ocp_nlp_solver_opts_set(config, options, "qp_hpipm_mode", mode);
    ocp_nlp_solver_opts_set(config, options, "qp_iter_max", &(int){50});
    ocp_nlp_solver_opts_set(config, options, "qp_warm_start", &warm);
    ocp_nlp_solver_opts_set(config, options, "warm_start_first_qp", &(bool){warm > 0});
}

static void *instance(external_function_casadi generated) {
    external_function_opts defaults;
    external_function_opts_set_to_default(&defaults);
    functions[function_count] = generated;
    external_function_casadi_create(&functions[function_count], &defaults);
    return &functions[function_count++];
}

static void set_cost(const Problem *p, int k, Node node, double price) {
    const int ny = p->n + node.nu;
    const bool last = k == p->steps;
    double identity[MAX_VARIABLES * MAX_VARIABLES] = {0}, prices[MAX_VARIABLES];
    for (int i = 0; i < ny; i++)
        identity[i + ny * i] = 1;
    for (int i = 0; i < MAX_VARIABLES; i++)
        prices[i] = price;
    ocp_nlp_cost_model_set(config, dims, in, k, "scaling", &(double){last ? 1 : p->period});
    ocp_nlp_cost_model_set(config, dims, in, k, "W", last ? p->end_weights : p->weights);
    ocp_nlp_cost_model_set(config, dims, in, k, "yref", last ? p->end_reference : p->reference);
    ocp_nlp_cost_model_set(config, dims, in, k, "Vx", identity);
    ocp_nlp_cost_model_set(config, dims, in, k, "Vu", identity + ny * p->n);
    ocp_nlp_cost_model_set(config, dims, in, k, "z", prices);
    ocp_nlp_cost_model_set(config, dims, in, k, "Z", prices);
}

static void constrain(int k, const char *field, void *value) {
    ocp_nlp_constraints_model_set(config, dims, in, out, k, field, value);
}

static void set_limits(const Problem *p, int k, Node node) {
    const Limits states = k ? p->states : (Limits){p->n, counting, p->start, p->start};
    constrain(k, "idxbx", states.index), constrain(k, "lbx", states.low), constrain(k, "ubx", states.high);
    constrain(k, "idxbu", p->controls.index);
    constrain(k, "lbu", p->controls.low), constrain(k, "ubu", p->controls.high);
    constrain(k, "idxbxe", counting), constrain(k, "idxsbx", counting), constrain(k, "idxsh", counting);
    if (node.nh == 0)
        return;
    constrain(k, "lh", p->path.low), constrain(k, "uh", p->path.high);
    constrain(k, "nl_constr_h_fun", instance(GENERATED(path)));
    constrain(k, "nl_constr_h_fun_jac", instance(GENERATED(path_jacobian)));
}

static void set_interval(Problem *p, int k) {
    ocp_nlp_in_set(config, dims, in, k, "Ts", &p->period);
    ocp_nlp_out_set(config, dims, out, in, k, "u", p->reference + p->n);
    ocp_nlp_dynamics_model_set(config, dims, in, k, "expl_ode_fun", instance(GENERATED(rates)));
    ocp_nlp_dynamics_model_set(config, dims, in, k, "expl_vde_forw", instance(GENERATED(sensitivities)));
}

/* With a `price`, the states' bounds and the path constraints are soft. */
void create(Problem *p, int blocks, char *mode, int warm, double price) {
    for (int i = 0; i < MAX_VARIABLES; i++)
        counting[i] = i;
    choose_methods(p->steps);
    set_sizes(p, price > 0);
    set_options(p->steps, blocks, mode, warm);
    out = ocp_nlp_out_create(config, dims);
    in = ocp_nlp_in_create(config, dims);
    for (int k = 0; k <= p->steps; k++) {
        const Node node = node_at(p, k, price > 0);
        set_cost(p, k, node, price);
        set_limits(p, k, node);
        ocp_nlp_out_set(config, dims, out, in, k, "x", p->start);
        if (k < p->steps)
            set_interval(p, k);
    }
    solver = ocp_nlp_solver_create(config, dims, options, in);
    ocp_nlp_precompute(solver, in, out);
}

void destroy(void) {
    ocp_nlp_solver_destroy(solver);
    ocp_nlp_solver_opts_destroy(options);
    ocp_nlp_in_destroy(in);
    ocp_nlp_out_destroy(out);
    ocp_nlp_dims_destroy(dims);
    ocp_nlp_config_destroy(config);
    ocp_nlp_plan_destroy(plan);
    while (function_count > 0)
        external_function_casadi_free(&functions[--function_count]);
}

/* Moves the last plan on by a step, as a start for the next. */
void shift(const Problem *p) {
    double values[MAX_VARIABLES];
    for (int k = 1; k <= p->steps; k++) {
        ocp_nlp_out_get(config, dims, out, k, "x", values);
        ocp_nlp_out_set(config, dims, out, in, k - 1, "x", values);
        if (k == p->steps)
            break;
        ocp_nlp_out_get(config, dims, out, k, "u", values);
        ocp_nlp_out_set(config, dims, out, in, k - 1, "u", values);
    }
}

/* Phase 0 is a whole step, 1 its preparation and 2 its feedback. Returns acados's own time, in seconds. */
double step(int phase, double *state, double *control) {
    ocp_nlp_solver_opts_set(config, options, "rti_phase", &phase);
    constrain(0, "lbx", state), constrain(0, "ubx", state);
    ocp_nlp_solve(solver, in, out);
    ocp_nlp_out_get(config, dims, out, 0, "u", control);
    double seconds;
    ocp_nlp_get(solver, "time_tot", &seconds);
    return seconds;
}
