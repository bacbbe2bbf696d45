/* The filter's likelihood against a plain one, and its derivatives against central differences. */
#include "data/reading.h"
#include "filter/belief.h"
#include "learning.h"
#include "noise/innovations.h"

#define STATES "state x initial=1; state v initial=0; control u; parameter a=0.7; parameter b=0.4;"
static const int FITTED[] = {0, 1};
static const double PARAMETERS[] = {0.63, 0.37}, SCALES[] = {2, 1}, STEP = 1e-5;

typedef struct {
    Linearized model;
    double *path;
} Fixture;

/* Two trajectories with uneven times and gaps. The log comes from another plant, which does not matter here.
 */
static Fixture linearize(Arena *arena, const char *text, Integration integration) {
    const System *system = support_system(arena, text);
    const bool discrete = system->spec.discrete;
    const Table *table =
        measured_table(arena, support_system(arena, SPRING),
                       (Experiment){2, 12, discrete ? 2 : 0.2, discrete ? 0 : 0.9, {0.1, 0.1}, 1});
    for (int row = 0; discrete && row < table->rows; row++)
        column_named(table, "t")->values[row] = rint(column_named(table, "t")->values[row]);
    for (int row = 3; row < table->rows; row += 5)
        column_named(table, row % 2 ? "v" : "x")->values[row] = NAN;
    const DataSource data = source_of(table);
    Records *records = NEW(arena, Records, 1);
    assert_true(records_read(arena, system, NULL, &data, records, &(Error){0}));
    const Flow *flow = flow_create(arena, records, NULL, (Learned){.settings = FITTED, .setting_count = 2});
    assert_true(integration.integrator == INTEGRATOR_RK4 || flow_add_radau(flow));
    Estimate estimate = estimate_create(arena, flow, PARAMETERS);
    estimate.integration = integration;
    const Fixture fixture = {linearized_create(arena, flow, &estimate, windows_whole(records), NULL),
                             estimate.path};
    assert_true(linearized_update(&fixture.model, PARAMETERS, fixture.path));
    return fixture;
}

static void check_transitions(Arena *arena, const char *text, Integration integration) {
    const Fixture fixture = linearize(arena, text, integration);
    const Linearized *model = &fixture.model;
    const int count = 2 * model->intervals.count;
    const double *exact = COPY(arena, double, model->transitions, (count * model->width));
    for (int column = 0; column < model->width; column++) {
        double *slopes = NEW(arena, double, count);
        for (int sign = -1; sign <= 1; sign += 2) {
            double *parameters = COPY(arena, double, PARAMETERS, 2),
                   *path = COPY(arena, double, fixture.path, count);
            for (int i = column % 2; i < (column < 2 ? 2 : count); i += 2)
                (column < 2 ? parameters : path)[i] += sign * STEP;
            assert_true(linearized_update(model, parameters, path));
            for (int i = 0; i < count; i++)
                slopes[i] += sign * model->predicted[i] / (2 * STEP);
        }
        for (int i = 0; i < count; i++)
            if (!linearized_opens(model, i / 2))
                assert_close(exact[i * model->width + column], slopes[i], 1e-4);
    }
}

static void transitions_are_the_derivatives_of_the_intervals(void **state) {
    static const char PENDULUM[] = STATES "rate x: v + 0.1*sin(t); rate v: u - a*sin(x) - b*v";
    check_transitions(*state, PENDULUM, integration_by_rk4(3));
    check_transitions(*state, PENDULUM, (Integration){INTEGRATOR_RADAU, 1, 1e-7, 64});
    check_transitions(*state, STATES "rate x: v; rate v: delay(u, b) - a*sin(x)", integration_by_rk4(2));
    check_transitions(*state, STATES "discrete; rate x: 0.9*x + b*v; rate v: u - a*sin(x)",
                      integration_by_rk4(1));
}

/* Its parameters move only the mean, so the filter's derivatives in them are exact. */
static const char LINEAR[] = STATES "output y: x - v + a*u; rate x: v + a; rate v: b*u - 2*x - v";

static Levels some_levels(Arena *arena, const Flow *flow) {
    const Levels levels = levels_create(arena, flow);
    Random random = {5};
    for (int i = 0; i < levels.count; i++)
        levels.all[i] = random_uniform(&random, 0.1, 0.6);
    return levels;
}

static void the_gradient_is_that_of_the_cost(void **state) {
    const Fixture fixture = linearize(*state, LINEAR, integration_by_rk4(2));
    const Linearized *model = &fixture.model;
    const LevelUnknowns unknowns = innovations_unknowns(*state, model->flow, NOISE_BOTH);
    InnovationFilter *filter = innovations_create(*state, model, unknowns, SCALES, NULL);
    NormalEquations *normal = normal_create(*state, innovations_structure(*state, model, unknowns), 0);
    const Levels levels = some_levels(*state, model->flow);
    assert_int_equal(unknowns.count, levels.count);
    innovations_run(filter, levels, (FilterOutputs){fixture.path, .normal = normal});
    double *parameters = COPY(*state, double, PARAMETERS, 2);
    for (int i = 0; i < 2 + levels.count; i++) {
        double *moved = i < 2 ? &parameters[i] : &levels.all[i - 2], slope = 0;
        const double centre = *moved;
        for (int sign = -1; sign <= 1; sign += 2) {
            *moved = centre + sign * STEP * (i < 2 ? 1 : centre);
            assert_true(linearized_update(model, parameters, fixture.path));
            slope +=
                sign * innovations_run(filter, levels, (FilterOutputs){.path = fixture.path}) / (2 * STEP);
        }
        *moved = centre;
        assert_close(normal_gradient(normal)[i < 2 ? i : 2 + unknowns.of_level[i - 2]], slope, 3e-3);
    }
}

/* Of x, in a plant where it only wanders: its measurements' covariance can be written down. */
static double plain_cost(Arena *arena, const Linearized *model, Levels levels, Span run) {
    const Records *records = model->flow->records;
    const double spread = records->channels[0].spread;
    double times[32], errors[32], cost = 0;
    int count = 0;
    for (int row = run.first; row < run.end; row++) {
        times[count] = records->time[row];
        errors[count] = (records_measured(records, row)[0] - model->origins[2 * run.first]) / spread;
        count += !isnan(errors[count]);
    }
    double *root = NEW(arena, double, (count * count));
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            root[i * count + j] = (square(SCALES[0]) + levels.process[0] * times[j]) / square(spread) +
                                  levels.coloured[0] * exp((times[j] - times[i]) / levels.colour_time[0]) +
                                  (i == j ? levels.white[0] : 0);
    covariance_root(count, root, root);
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++)
            errors[i] -= root[i * count + j] * errors[j];
        errors[i] /= root[i * count + i];
        cost += square(errors[i]) / 2 + log(root[i * count + i]);
    }
    return cost;
}

static void the_cost_is_that_of_the_whole_covariance(void **state) {
    const Fixture fixture = linearize(*state, STATES "rate x: 0; rate v: a*b", integration_by_rk4(1));
    const Linearized *model = &fixture.model;
    const Records *records = model->flow->records;
    assert_string_equal(records->channels[0].name, "x");
    for (int node = 0; node < model->intervals.count; node++)
        model->errors[node * records->channel_count + 1] = NAN;
    const Levels levels = some_levels(*state, model->flow);
    InnovationFilter *filter = innovations_create(
        *state, model, innovations_unknowns(*state, model->flow, NOISE_BOTH), SCALES, NULL);
    assert_close(innovations_run(filter, levels, (FilterOutputs){.path = fixture.path}),
                 plain_cost(*state, model, levels, records->runs[0]) +
                     plain_cost(*state, model, levels, records->runs[1]),
                 1e-10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(transitions_are_the_derivatives_of_the_intervals),
        ARENA_TEST(the_gradient_is_that_of_the_cost),
        ARENA_TEST(the_cost_is_that_of_the_whole_covariance),
    };
    return RUN_TESTS(tests);
}
