#include "blackbox/recipes.h"

#include <limits.h>

static const struct {
    int widths[2], depth;
} LAYERS[] = {{{4}, 1}, {{8}, 1}, {{16}, 1}, {{32}, 1}, {{16, 16}, 2}};
static const double STRENGTHS[] = {0.01, 0.1, 0.5, 2.5, 12, 60};
static const int FIRST_WINDOWS[] = {16, 128};

/* A plant that integrates is nearly always logged under feedback, often along one path again and again. Its
 * free runs then drift with the disturbances, and a network that is fitted to them learns the controller and
 * its reference. Held-back runs reward that, but on synthetic servos it made the errors on other inputs 5 to
 * 40 times larger. So there, more freedom is penalised: that of these, and that of more than two states. */
enum { DRIFT_ISOLATED, DRIFT_SHORT_WINDOWS, DRIFT_FREE_RUNS, DRIFT_COUNT };
static const double DRIFT_PENALTIES[DRIFT_COUNT] = {0, 1.4, 2.1}, DRIFT_STATE_PENALTY = 0.7;
/* Short windows are one lag long, within these rows. Longer ones put false humps into a servo's friction. */
enum { LEAST_DRIFT_WINDOW = 128, MOST_DRIFT_WINDOW = 2048 };

/* Penalties, so that a freer network must be clearly better: per factor of e in its weights, and per step to
 * a weaker prior. Feedthrough, which makes a model harder to control, counts as three such steps. */
static const double SIZE_PENALTY = 0.1, FREEDOM_PENALTY = 0.03;

/* And per factor of e beyond a weight for so many measurements. On short synthetic logs, 16 units mostly did
 * worse on other data than 4 or 8, whatever a few noisy folds may say. */
static const double CROWDING_PENALTY = 0.5, VALUES_PER_WEIGHT = 12;

Recipe recipe_of(const BlackBoxProblem *problem, double lag, const int *choices) {
    const int sparsity = problem->log->sparsity;
    const bool drifts = lag > 0 && choices[AXIS_DRIFT] != DRIFT_FREE_RUNS;
    Recipe recipe = {&problem->starts[choices[AXIS_ORDER]],
                     problem->hidden,
                     STRENGTHS[choices[AXIS_STRENGTH]],
                     FIRST_WINDOWS[choices[AXIS_WINDOW]] * sparsity,
                     drifts ? clamp_to_int(lag, LEAST_DRIFT_WINDOW * sparsity, MOST_DRIFT_WINDOW * sparsity)
                            : INT_MAX,
                     drifts && choices[AXIS_DRIFT] == DRIFT_ISOLATED,
                     choices[AXIS_FEEDTHROUGH] || problem->starts[problem->baseline].feedthrough};
    if (!recipe.hidden.widths) {
        recipe.hidden.widths = LAYERS[choices[AXIS_LAYERS]].widths;
        recipe.hidden.depth = LAYERS[choices[AXIS_LAYERS]].depth;
    }
    return recipe;
}

Recipe recipe_largest(const BlackBoxProblem *problem) {
    const int choices[AXIS_COUNT] = {
        [AXIS_ORDER] = problem->start_count - 1, [AXIS_LAYERS] = COUNT_OF(LAYERS) - 1};
    return recipe_of(problem, 0, choices);
}

/* Its units see hardly more than a speed, so more of them would only take the time that a consensus needs. */
static bool is_servo(const BlackBoxProblem *problem, double lag, const int *choices) {
    return lag > 0 && choices[AXIS_DRIFT] == DRIFT_ISOLATED &&
           problem->starts[choices[AXIS_ORDER]].order <= 2;
}

static bool may_add_feedthrough(const BlackBoxProblem *problem) {
    bool learned = false;
    for (int i = 0; i < problem->log->outputs; i++)
        learned |= problem->states[i] == NOT_A_STATE;
    return learned && !problem->starts[problem->baseline].feedthrough && problem->hidden.depth <= 1;
}

int recipe_axis_size(const BlackBoxProblem *problem, double lag, const int *choices, RecipeAxis axis) {
    const int sizes[AXIS_COUNT] = {
        [AXIS_ORDER] = problem->start_count,
        [AXIS_LAYERS] = problem->hidden.widths || is_servo(problem, lag, choices) ? 0 : COUNT_OF(LAYERS),
        [AXIS_STRENGTH] = COUNT_OF(STRENGTHS),
        [AXIS_FEEDTHROUGH] = may_add_feedthrough(problem) ? 2 : 0,
        [AXIS_WINDOW] = COUNT_OF(FIRST_WINDOWS),
        [AXIS_DRIFT] = lag > 0 ? DRIFT_COUNT : 0};
    return sizes[axis];
}

double recipe_penalty(const BlackBoxProblem *problem, double lag, const int *choices,
                      const PackedShape *shape) {
    const double drift =
        DRIFT_PENALTIES[choices[AXIS_DRIFT]] + DRIFT_STATE_PENALTY * max_int(0, shape->states - 2);
    const StepLog *data = problem->log;
    const double crowding = shape->weights * VALUES_PER_WEIGHT * data->sparsity / data->rows / data->outputs;
    return SIZE_PENALTY * log(shape->weights) + CROWDING_PENALTY * log(greater(1, crowding)) +
           FREEDOM_PENALTY * (3 * choices[AXIS_FEEDTHROUGH] - choices[AXIS_STRENGTH]) + (lag > 0 ? drift : 0);
}
