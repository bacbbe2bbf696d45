#include "base/rows.h"
#include "model/binding.h"
#include "network/network_weights.h"
#include "posterior/bands.h"
#include "posterior/draws.h"
#include "posterior/moved_network.h"
#include "posterior/normal_scores.h"
#include "simulation/point.h"
#include "support.h"

static void quantiles_invert_the_distribution(void **state) {
    (void)state;
    assert_close(normal_quantile(0.975), 1.959963984540054, 1e-12);
    assert_close(normal_quantile(0.5), 0, 1e-12);
    assert_close(normal_quantile(1e-9), -5.997807015007687, 1e-12);
    assert_close(normal_truncated(0, 0, INFINITY), normal_quantile(0.75), 1e-12);
}

static void a_design_has_the_exact_mean_and_spread(void **state) {
    Random random = {1};
    for (int points = 3; points < 40; points++) {
        const DenseMatrix scores = normal_scores(*state, 6, points, &random);
        const DenseMatrix products = matrix_gram(*state, matrix_transposed(*state, scores));
        for (int i = 0; i < scores.rows; i++) {
            double sum = 0;
            for (int k = 0; k < points; k++)
                sum += matrix_row(scores, i)[k];
            assert_close(sum, 0, 1e-9);
            assert_close(matrix_row(scores, i)[0], 0, 0);
            for (int j = i - i % (points - 2); j <= i; j++)
                assert_close(matrix_row(products, i)[j] / points, i == j, 1e-9);
        }
    }
}

static Model pair_of(Arena *arena, UncertainParameter first, double variance, double shared) {
    const UncertainParameter both[] = {first, {"b", 1e6, -INFINITY, INFINITY}};
    const NamedValue values[] = {{"other", 7}, {"a", first.value}, {"b", 1e6}};
    const double covariance[] = {variance, shared, shared, 1e8};
    return (Model){.parameters = COPY(arena, NamedValue, values, 3),
                   .parameter_count = 3,
                   .uncertainty = {2, COPY(arena, UncertainParameter, both, 2),
                                   .covariance = COPY(arena, double, covariance, 4)}};
}

static double value_in(const Model *model, const char *name) {
    return model->parameters[names_find(NAMES(model->parameters, model->parameter_count), name)].value;
}

static void a_few_draws_have_the_covariance(void **state) {
    const Model model = pair_of(*state, (UncertainParameter){"a", 2, -INFINITY, INFINITY}, 1e-4, -90);
    const Model *draws = model_draws(*state, &model, 5, 3, &(Error){0});
    double own = 0, shared = 0;
    for (int k = 0; k < 5; k++) {
        own += pow(value_in(&draws[k], "a") - 2, 2) / 5;
        shared += (value_in(&draws[k], "a") - 2) * (value_in(&draws[k], "b") - 1e6) / 5;
        assert_close(value_in(&draws[k], "other"), 7, 0);
    }
    assert_close(own / 1e-4, 1, 1e-9);
    assert_close(shared, -90, 1e-9);
    assert_ptr_equal(draws[0].parameters, model.parameters);
}

static void draws_keep_within_bounds_and_do_not_pile_up_on_them(void **state) {
    const UncertainParameter bounded[] = {
        {"a", 0, 0, INFINITY}, {"a", 0.1, 0, 0.2}, {"a", 1, 1e-6, 1e6}, {"a", 1e-5, 1e-6, 1e6}};
    for (int i = 0; i < COUNT_OF(bounded); i++) {
        const Model model = pair_of(*state, bounded[i], 0.8, 0);
        const Model *draws = model_draws(*state, &model, 200, 0, &(Error){0});
        for (int k = 1; k < 200; k++) {
            const double value = value_in(&draws[k], "a");
            assert_true(value > bounded[i].min && value < bounded[i].max && value < 30);
        }
    }
}

static void a_model_without_uncertainty_is_refused(void **state) {
    Error error = {0};
    assert_null(model_draws(*state, &(Model){0}, 3, 0, &error));
    assert_contains(error.message, "no uncertainty");
    assert_null(model_draws(*state, NULL, 3, 0, &error));
    assert_contains(error.message, "no model");
}

static double first_rate(Arena *arena, const System *system, Network network) {
    const Model model = {.kind = MODEL_NEURAL, .network = network};
    Binding binding = binding_create(arena, system, &model, 0, NULL);
    binding.symbols[system->first_control] = binding_add_data(&binding);
    const Map *map = binding_dynamics(&binding, NULL, 0);
    const PointKernel *point = point_create(arena, map->evaluate, map->shape.inputs, map->outputs);
    row_fill(point->inputs, map->shape.inputs, 0.3);
    point_run(point);
    return point->outputs[0];
}

static void a_moved_network_is_the_linearised_one(void **state) {
    const System *system = support_system(*state, "state x; state v; control u; rate x: v; rate v: u");
    Random random = {2};
    const Network network = support_network(*state, system, 5, ACTIVATION_TANH, &random)->network;
    const int all = network_weight_count(&network), counts[] = {all, network_last_weights(&network)};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        const double *change = support_random_rows(*state, 1, all, -1, 1, &random)[0];
        double *weights = NEW(*state, double, all), sides[2];
        for (int side = 0; side < 2; side++) {
            const Network nudged = network_copy(*state, &network);
            network_get_weights(&network, weights);
            for (int j = 0; j < counts[i]; j++)
                weights[all - counts[i] + j] += (side ? 1e-6 : -1e-6) * change[j];
            network_set_weights(&nudged, weights);
            sides[side] = first_rate(*state, system, nudged);
        }
        assert_close(first_rate(*state, system, network_moved(*state, &network, change, counts[i])),
                     first_rate(*state, system, network) + (sides[1] - sides[0]) / 2e-6, 1e-3);
    }
}

/* The second cell blows up in the highest few draws, and the third in half of them. */
static void read_parameter(Arena *arena, const void *context, const Model *draw, uint64_t seed,
                           double *cells) {
    (void)arena, (void)context, (void)seed;
    const double a = cells[0] = value_in(draw, "a");
    cells[1] = a > 2.5 ? NAN : a;
    cells[2] = a > 0 ? INFINITY : a;
}

static void a_band_has_the_quantiles_and_widens_for_draws_that_blow_up(void **state) {
    Model model = pair_of(*state, (UncertainParameter){"a", 0, -INFINITY, INFINITY}, 1, 0);
    model.uncertainty.count = 1;
    Band band;
    const BandProblem problem = {&model, {0.9, 1000, 0}, 1, 3, (double[3]){0}, read_parameter, NULL};
    assert_in_range(bands_find(*state, &problem, NULL, &band), 499, 500);
    assert_close(band.low[0], -1.645, 0.01);
    assert_close(band.high[0], 1.645, 0.01);
    assert_true(band.low[1] < band.low[0] - 0.03 && band.low[1] > -1.8);
    assert_true(isinf(band.low[2]) && isinf(band.high[2]));
    band_add_noise(band, 0.9, 1, 0, 1);
    assert_close(band.high[0], 1.645 * sqrt(2), 0.01);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(quantiles_invert_the_distribution),
        ARENA_TEST(a_design_has_the_exact_mean_and_spread),
        ARENA_TEST(a_few_draws_have_the_covariance),
        ARENA_TEST(draws_keep_within_bounds_and_do_not_pile_up_on_them),
        ARENA_TEST(a_model_without_uncertainty_is_refused),
        ARENA_TEST(a_moved_network_is_the_linearised_one),
        ARENA_TEST(a_band_has_the_quantiles_and_widens_for_draws_that_blow_up),
    };
    return RUN_TESTS(tests);
}
