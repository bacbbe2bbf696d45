/* The structured solves against the equations that they claim to solve. */
#include <cblas.h>

#include "base/numbers.h"
#include "linear/newton.h"
#include "linear/riccati.h"
#include "linear/shift_riccati.h"
#include "support.h"
#include "transcribe/builder.h"

static double hessian_at(const Riccati *r, int i, int j, int k) {
    return r->hessian[max_int(i, j) * r->width + min_int(i, j)][k];
}

/* G has entries only within `band` of its diagonal, and for the controls. */
static Riccati *random_problem(Arena *arena, int n, int m, int stages, bool free_start, int band,
                               Random *random) {
    Riccati *r = riccati_create(arena, n, m, stages, free_start);
    const int lanes = round_up(stages + 1, LANE_BLOCK);
    for (int i = 0; i < n + m; i++) {
        for (int j = 0; j < n + m; j++) {
            if (i < n && (j >= n || abs(i - j) <= band) && random_index(random, 4) > 0)
                r->transition[i * r->width + j] =
                    support_random_rows(arena, 1, lanes, -1 / sqrt(n), 1 / sqrt(n), random)[0];
            if (j <= i)
                r->hessian[i * r->width + j] = support_random_rows(arena, 1, lanes, i == j ? n + m : -1,
                                                                   i == j ? n + m + 1 : 1, random)[0];
        }
        r->gradient[i] = support_random_rows(arena, 1, lanes, -1, 1, random)[0];
        r->step[i] = NEW(arena, double, lanes);
    }
    for (int i = 0; i < n; i++) {
        r->offset[i] = support_random_rows(arena, 1, lanes, -1, 1, random)[0];
        r->multipliers[i] = NEW(arena, double, lanes);
    }
    return r;
}

static void check_optimality(const Riccati *r, int k) {
    const int n = r->states, count = k < r->stages ? n + r->controls : n;
    for (int i = 0; i < count; i++) {
        double slope = r->gradient[i][k] - (i < n && k > 0 ? r->multipliers[i][k - 1] : 0),
               next = r->offset[i][k];
        for (int j = 0; j < count; j++) {
            slope += hessian_at(r, i, j, k) * r->step[j][k];
            slope += j < n && k < r->stages ? r->transition[j * r->width + i][k] * r->multipliers[j][k] : 0;
            next += i < n ? r->transition[i * r->width + j][k] * r->step[j][k] : 0;
        }
        assert_close(k == 0 && i < n && !r->free_start ? r->step[i][0] : slope, 0, 1e-10);
        if (i < n && k < r->stages)
            assert_close(r->step[i][k + 1], next, 1e-12);
    }
}

static void riccati_solves_problems_of_every_size(void **state) {
    Random random = {1};
    for (int n = 1; n <= 30; n += n < 13 ? 1 : 17)
        for (int m = 0; m <= 5; m++) {
            const Riccati *r =
                random_problem(*state, n, m, 1 + random_index(&random, 18), (n + m) % 3 == 0, n, &random);
            assert_true(riccati_factor(r));
            for (int again = 0; again < 2; again++) {
                r->gradient[0][0] += 1;
                riccati_solve(r);
                for (int k = 0; k <= r->stages; k++)
                    check_optimality(r, k);
            }
        }
}

static void planned_products_solve_large_problems_dense_and_banded(void **state) {
    static const int SIZES[][3] = {{24, 1, 24}, {70, 2, 70}, {70, 1, 2}, {41, 41, 0}, {3, 60, 3}, {33, 0, 5}};
    Random random = {3};
    for (int i = 0; i < COUNT_OF(SIZES); i++) {
        Riccati *r = random_problem(*state, SIZES[i][0], SIZES[i][1], 9, i % 2, SIZES[i][2], &random);
        riccati_plan_products(*state, r);
        assert_non_null(r->products);
        for (int again = 0; again < 2; again++) {
            assert_true(riccati_factor(r));
            riccati_solve(r);
            for (int k = 0; k <= r->stages; k++)
                check_optimality(r, k);
        }
    }
}

/* Every fifth state is computed. The others copy a variable each, in a random order. */
static const int *make_copies(Arena *arena, Riccati *r, Random *random) {
    const int n = r->states, size = n + r->controls, lanes = round_up(r->stages + 1, LANE_BLOCK);
    int *copies = RESERVE(arena, int, size);
    for (int i = 0; i < size; i++) {
        const int other = random_index(random, i + 1);
        copies[i] = i;
        copies[i] = copies[other];
        copies[other] = i;
    }
    double *ones = RESERVE(arena, double, lanes);
    row_fill(ones, lanes, 1);
    for (int i = 0; i < n; i++) {
        copies[i] = i % 5 == 0 ? NOT_A_COPY : copies[i];
        for (int j = 0; copies[i] != NOT_A_COPY && j < size; j++)
            r->transition[i * r->width + j] = j == copies[i] ? ones : (double *)r->zeros;
    }
    return copies;
}

static void the_shifting_recursion_solves_the_same_problems(void **state) {
    Random random = {4};
    for (int n = 1; n <= 40; n += 3)
        for (int m = 0; m <= 3; m++) {
            Riccati *r =
                random_problem(*state, n, m, 1 + random_index(&random, 18), (n + m) % 3 == 0, n, &random);
            ShiftRiccati *shifting = shift_riccati_create(*state, r, make_copies(*state, r, &random));
            for (int again = 0; again < 2; again++) {
                assert_true(shift_riccati_factor(shifting));
                shift_riccati_solve(shifting);
                for (int k = 0; k <= r->stages; k++)
                    check_optimality(r, k);
            }
            r->hessian[(n + m - 1) * (r->width + 1)][0] = -1e4;
            assert_true(shift_riccati_factor(shifting) == riccati_factor(r));
        }
}

static void riccati_refuses_only_what_is_not_convex_along_the_dynamics(void **state) {
    const Riccati *r = riccati_create(*state, 1, 1, 1, false);
    double ones[LANE_BLOCK] = {1, 1}, control[LANE_BLOCK] = {-0.9};
    r->transition[1] = r->hessian[0] = ones; /* x' = u, at a cost of x'^2 / 2 */
    r->hessian[r->width + 1] = control;
    assert_true(riccati_factor(r));
    control[0] = -1.1;
    assert_false(riccati_factor(r));
}

static const char SYSTEM[] = "state x initial=0.5 final=1; state v; control u; control w; parameter a=2; "
                             "rate x: v*w; rate v: u - a*sin(x)*t; running: u^2 + x*v; terminal: v^2*t; "
                             "path: x*u <= 2; path: u + w^2 == 1; end: v*x >= -1; horizon min=1 max=2";

/* What a step does to the Lagrangian's gradient and to the constraints, by central differences. */
static void differences(Arena *arena, Nlp *nlp, Rows w, Rows multipliers, double *gradient,
                        double *constraints) {
    const int n = nlp->variable_count, m = nlp->constraint_count;
    const double h = 1e-6 / fabs(w[1][cblas_idamax(n, w[1], 1)]);
    for (int sign = -1; sign <= 1; sign += 2) {
        double *at = COPY(arena, double, w[0], n), *weights = COPY(arena, double, multipliers[0], m),
               *values = NEW(arena, double, m);
        cblas_daxpy(n, sign * h, w[1], 1, at, 1);
        cblas_daxpy(m, sign * h, multipliers[1], 1, weights, 1);
        nlp_differentiate(nlp, at, 1, weights, values);
        cblas_daxpy(n, sign / (2 * h), nlp->lagrangian_gradient, 1, gradient, 1);
        cblas_daxpy(m, sign / (2 * h), values, 1, constraints, 1);
    }
}

static void check_newton_step(Arena *arena, Nlp *nlp, Random *random) {
    const int n = nlp->variable_count, m = nlp->constraint_count;
    const double softness = 1e-2;
    Rows w = support_random_rows(arena, 4, n, 0.5, 1, random),
         multipliers = support_random_rows(arena, 2, m, -0.3, 0.3, random);
    double *residual = w[2], *curvature = w[3], *constraints = NEW(arena, double, m);
    for (int i = 0; i < n; i++) {
        const bool free = nlp->lower[i] < nlp->upper[i];
        curvature[i] = free ? 10 * curvature[i] : 1e100;
        residual[i] *= free;
        w[0][i] *= free || i < nlp->program->variable_count;
        w[1][i] = 0;
    }
    for (int i = 0; i < m; i++) {
        multipliers[0][i] *= nlp->constraint_scale[i] > 0;
        multipliers[1][i] = 0;
    }
    nlp_differentiate(nlp, w[0], 1, multipliers[0], constraints);
    Newton *newton = newton_create(arena, nlp);
    assert_true(newton_factor(newton, curvature, softness));
    newton_solve(newton, residual, constraints, w[1], multipliers[1]);

    differences(arena, nlp, w, multipliers, residual, constraints);
    for (int i = 0; i < n; i++)
        assert_close(nlp->lower[i] < nlp->upper[i] ? residual[i] + curvature[i] * w[1][i] : w[1][i], 0, 1e-6);
    const int first_soft = min_int(nlp->elasticity.first_constraint, nlp->program->terms[TERM_PATH].offset);
    for (int i = 0; i < m; i++)
        if (nlp->constraint_scale[i] > 0)
            assert_close(constraints[i], i < first_soft ? 0 : softness * multipliers[1][i], 1e-6);
}

static void newton_steps_solve_the_linearised_conditions(void **state) {
    Random random = {2};
    for (int steps = 6; steps <= 9; steps++) {
        Scenario scenario;
        assert_true(scenario_init(*state, support_system(*state, SYSTEM), NULL, &scenario, &(Error){0}));
        scenario.steps = steps;
        const Program *program =
            builder_create(*state, &scenario, (Discretization){.substeps = 2}, NULL)->program;
        check_newton_step(*state, nlp_create(*state, program, NULL), &random);
        check_newton_step(*state, nlp_create(*state, program, &(Elasticity){0, 1}), &random);
        check_newton_step(
            *state, nlp_create(*state, program, &(Elasticity){program->terms[TERM_PATH].offset, 1}), &random);
    }
}

static void newton_steps_are_right_with_long_rows_of_constraints(void **state) {
    const char *text = "control u; running: u^2; horizon 1", *sum = "u";
    for (int i = 0; i < 30; i++) {
        text = arena_printf(*state, "%s; state x%d; rate x%d: u - x%d", text, i, i, (i + 1) % 30);
        sum = arena_printf(*state, "%s + x%d/%d", sum, i, 10 + i);
    }
    for (int i = 1; i <= 8; i++)
        text = arena_printf(*state, "%s; path: sin(%s + x%d) <= 2; end: cos(%s - x%d) >= -2", text, sum, i,
                            sum + 4, i);
    Scenario scenario = support_scenario(*state, text);
    scenario.steps = 3;
    const Program *program =
        builder_create(*state, &scenario, (Discretization){.substeps = 1}, NULL)->program;
    check_newton_step(*state, nlp_create(*state, program, NULL), &(Random){4});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(riccati_solves_problems_of_every_size),
        ARENA_TEST(planned_products_solve_large_problems_dense_and_banded),
        ARENA_TEST(the_shifting_recursion_solves_the_same_problems),
        ARENA_TEST(riccati_refuses_only_what_is_not_convex_along_the_dynamics),
        ARENA_TEST(newton_steps_solve_the_linearised_conditions),
        ARENA_TEST(newton_steps_are_right_with_long_rows_of_constraints),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
