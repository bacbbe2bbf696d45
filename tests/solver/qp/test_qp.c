/* A real-time step's QP, against the general interior-point method on random linear-quadratic programs. */
#include "base/numbers.h"
#include "interior/interior.h"
#include "qp/solve.h"
#include "support.h"

enum { PROGRAMS = 60, MOST_OUTPUTS = 8 };

static Node random_line(Graph *graph, int variables, double size, Random *random) {
    Node sum = graph_constant(graph, size * random_uniform(random, -0.3, 0.3));
    for (int i = 0; i < variables; i++)
        sum = graph_add(graph, sum,
                        graph_scale(graph, size * random_uniform(random, -1, 1), graph_input(graph, i)));
    return sum;
}

/* Its rows and cost depend on the first `used` variables. */
static const Map *random_map(Arena *arena, int variables, int used, int rows, bool is_step, Random *random) {
    Graph *graph = graph_create(arena);
    Node outputs[MOST_OUTPUTS];
    for (int i = 0; i < rows; i++)
        outputs[i] = graph_add(graph, graph_scale(graph, is_step ? 0.9 : 0, graph_input(graph, i)),
                               random_line(graph, used, is_step ? 0.15 : 1, random));
    outputs[rows] = NODE_ZERO;
    for (int i = 0; i < used; i++) {
        const Node line = graph_add(graph, graph_input(graph, i), random_line(graph, used, 0.3, random));
        outputs[rows] =
            graph_add(graph, outputs[rows], graph_scale(graph, 0.1, graph_multiply(graph, line, line)));
    }
    return map_from_graph(graph, (MapShape){variables, variables, 2}, outputs, rows + 1);
}

static void set_range(const Program *program, int first, int count, Random *random) {
    const int kind = random_index(random, 4);
    row_fill(program->lower + first, count, kind == 0 ? -INFINITY : random_uniform(random, -1, -0.1));
    row_fill(program->upper + first, count, kind == 1 ? INFINITY : random_uniform(random, 0.1, 1));
}

static void set_start(const Program *program, bool one_is_free, Random *random) {
    for (int i = one_is_free; i < program->states; i++)
        *program_row(program, program->lower, i) = *program_row(program, program->upper, i) =
            random_uniform(random, -1, 1);
}

/* Its rows are soft or elastic, and one of the end's may be an equality. Many cannot all be kept. */
static Program *random_program(Arena *arena, Random *random) {
    const int n = 1 + random_index(random, 6), variables = n + 1 + random_index(random, 3);
    const Map *step = random_map(arena, variables, variables, n, true, random);
    const Map *path = random_map(arena, variables, random_index(random, 2) ? n : variables,
                                 random_index(random, 3), false, random);
    const Map *end = random_map(arena, variables, n, random_index(random, 3), false, random);
    Program *program = program_create(arena, n, 1 + random_index(random, 24), step, path, end, NULL);
    program->penalty = NEW(arena, double, program->constraint_count);
    for (int row = n; row < variables; row++)
        set_range(program, row * program->stride, program->stages, random);
    for (const Term *term = program->terms + TERM_PATH; term < program->terms + TERM_COUNT; term++)
        for (int i = 0; i < term->constraints; i++) {
            const int at = program_value_row(program, term, i);
            set_range(program, at, term->nodes, random);
            if (term->first_node > 0 && i == 1)
                program->lower[at] = program->upper[at] = 0;
            row_fill(program->penalty + term_row(term, i), term->nodes,
                     random_index(random, 2) ? PENALTY_ELASTIC : random_uniform(random, 0.1, 10));
        }
    return program;
}

static Qp *qp_of(Arena *arena, const Program *program) {
    return qp_create(arena, program, program->terms[TERM_STEP].map, NULL);
}

/* False if that method stalled, as it may where limits give way. */
static bool compare_with_interior(Arena *arena, const Qp *qp, const NlpPoint *point, double cost) {
    /* That method may scale its program afresh, which must not change the penalties. */
    Program *program = COPY(arena, Program, &qp->program, 1);
    const SlackGroup soft = qp->nlp->slacks[1];
    program->scale = COPY(arena, double, program->scale, program->variable_count);
    program->penalty = NEW(arena, double, program->constraint_count);
    row_copy(program->penalty + soft.constraint, qp->nlp->elastic_weights, (size_t)soft.count);
    Nlp *nlp = nlp_create(arena, program, NULL);
    NlpPoint plain = nlp_point_create(arena, program, NULL);
    plain.cost_scale = qp->cost_scale;
    const NlpOutcome expected =
        interior_solve(arena, nlp, &(NlpOptions){1e-7, .max_iterations = 300}, &plain);
    if (expected.status != NLP_CONVERGED)
        return false;
    assert_close(cost, expected.cost, 5e-3);
    for (int i = 0; i < program->first_value; i++) {
        assert_close(point->w[i], plain.w[i], 1e-2 * sqrt(qp->cost_scale));
        assert_true(point->w[i] >= program->lower[i] && point->w[i] <= program->upper[i]);
    }
    return true;
}

/* From nothing, and then from that solution with another first state. */
static void check_programs(Arena *arena, bool only_mehrotra) {
    int compared = 0;
    for (int seed = 0; seed < PROGRAMS; seed++) {
        const ArenaMark mark = arena_mark(arena);
        Random random = {(uint64_t)seed};
        const Program *program = random_program(arena, &random);
        Qp *qp = qp_of(arena, program);
        NlpPoint point = nlp_point_create(arena, program, NULL);
        for (int round = 0; round < 2; round++) {
            set_start(program, seed % 4 == 0, &random);
            qp->rest = only_mehrotra;
            qp_linearize(qp, &point, 1);
            const NlpOutcome outcome = qp_solve(qp, NULL, &point);
            assert_int_equal(outcome.status, NLP_CONVERGED);
            compared += compare_with_interior(arena, qp, &point, outcome.cost);
        }
        arena_rewind(arena, mark);
    }
    assert_true(compared >= 0.95 * 2 * PROGRAMS);
}

static void the_methods_together_agree_with_the_general_solver(void **state) {
    check_programs(*state, false);
}

static void so_does_mehrotras_alone(void **state) {
    check_programs(*state, true);
}

static void a_solution_is_confirmed_in_one_step(void **state) {
    int confirmed = 0;
    for (int seed = 0; seed < PROGRAMS; seed++) {
        Random random = {(uint64_t)seed};
        const Program *program = random_program(*state, &random);
        set_start(program, false, &random);
        Qp *qp = qp_of(*state, program);
        NlpPoint point = nlp_point_create(*state, program, NULL);
        qp_linearize(qp, &point, 100);
        qp_solve(qp, NULL, &point);
        qp_linearize(qp, &point, 100);
        confirmed += qp_solve(qp, NULL, &point).iterations == 1;
    }
    assert_true(confirmed >= 0.8 * PROGRAMS);
}

static void a_preparation_changes_no_bit(void **state) {
    for (int seed = 0; seed < PROGRAMS; seed++) {
        Random random = {(uint64_t)seed};
        const Program *program = random_program(*state, &random);
        Qp *qps[] = {qp_of(*state, program), qp_of(*state, program)};
        NlpPoint points[2], other = nlp_point_create(*state, program, NULL);
        for (int i = 0; i < 2; i++)
            points[i] = nlp_point_create(*state, program, NULL);
        for (int round = 0; round < 6; round++) {
            const NlpPoint *guess = round == 3 ? &other : &points[0];
            qp_linearize(qps[0], guess, 1);
            qp_prepare(qps[0], guess);
            set_start(program, false, &random);
            if (round == 4)
                set_range(program, program->states * program->stride, program->stages, &random);
            for (int i = 0; i < 2; i++) {
                qp_linearize(qps[i], &points[i], 1);
                assert_int_equal(qp_solve(qps[i], NULL, &points[i]).status, NLP_CONVERGED);
            }
            assert_memory_equal(points[0].w, points[1].w, (size_t)points[0].variable_count * sizeof(double));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_methods_together_agree_with_the_general_solver),
        ARENA_TEST(so_does_mehrotras_alone),
        ARENA_TEST(a_solution_is_confirmed_in_one_step),
        ARENA_TEST(a_preparation_changes_no_bit),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
