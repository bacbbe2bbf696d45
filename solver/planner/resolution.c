/* With H = cost + costate' f, a free control would keep dH/du at zero, or pressing on a bound. A held one can
 * do so only on average. What is left of dH/du, squared and over twice d2H/du2, is the rate at which it
 * loses. */
#include "planner/resolution.h"
#include "base/row_measures.h"

#include <string.h>

#include "base/simd.h"
#include "transcribe/builder.h"

/* Boole's rule, on the evenly spaced samples of a window. */
enum { POINTS = 5 };
static const int SAMPLES[POINTS] = {0, 2, 3, 4, 6};
static const double WEIGHTS[POINTS] = {7. / 90, 32. / 90, 12. / 90, 32. / 90, 7. / 90};
static const double ON_BOUND = 1e-3; /* of its scale: an interior-point solution keeps a little way inside */

/* Means over each step of the tile, for one control. */
typedef struct {
    double moments[HOLD_COUNT][TILE]; /* of dH/du times Legendre's polynomials */
    double squares[TILE], curvature[TILE];
    double side[TILE], released[TILE]; /* the bound that the control is on, if any; and then its loss */
} HoldResiduals;

struct Resolution {
    const Shooting *shooting;
    const Map *field; /* with held controls, whatever the plan's hold */
    const Map *controls;
    double **inputs;
    Rows values, costates, outputs, gradient, curvature; /* the first is the controls' */
    double *first_costate, *rooms;
    HoldResiduals *residuals;

    const double *w, *multipliers;
    double *losses;
};

Resolution *resolution_create(Arena *arena, const Shooting *shooting) {
    const System *system = shooting->scenario->system;
    const int n = shooting->ode.states, m = system->spec.control_count;
    const Map *field =
        shooting->hold == HOLD_ZERO ? shooting->ode.field : builder_unheld_field(arena, shooting);
    Resolution *resolution = NEW(arena, Resolution, 1);
    *resolution = (Resolution){shooting,
                               field,
                               builder_compile(arena, shooting, system->controls, m),
                               .inputs = NEW(arena, double *, map_derivative_inputs(field)),
                               .values = rows_create(arena, m, TILE),
                               .costates = rows_create(arena, n + 1, TILE),
                               .outputs = rows_create(arena, map_derivative_outputs(field), TILE),
                               .gradient = rows_create(arena, m, TILE),
                               .curvature = rows_create(arena, m, TILE),
                               .first_costate = NEW(arena, double, n),
                               .rooms = NEW(arena, double, m),
                               .residuals = NEW(arena, HoldResiduals, m)};
    row_fill(resolution->costates[n], TILE, 1);
    return resolution;
}

/* Adds the gradient of a term's part of the Lagrangian, at the start, to the costate there. */
static void add_to_first_costate(Arena *arena, const Resolution *resolution, const Term *term) {
    const ArenaMark mark = arena_mark(arena);
    const Shooting *shooting = resolution->shooting;
    const Map *map = term->map;
    const int n = shooting->ode.states;
    double **inputs = NEW(arena, double *, map_derivative_inputs(map));
    memcpy(inputs, shooting_inputs(arena, shooting, resolution->w, 0),
           (size_t)map->shape.inputs * sizeof *inputs);
    double **weights = inputs + map->shape.inputs;
    *rows_list(weights, resolution->multipliers + term->offset, term->constraints, (size_t)term->stride) =
        resolution->costates[n];
    Rows outputs = rows_create(arena, map_derivative_outputs(map), LANE_BLOCK);
    kernel_run(map->differentiate, inputs, outputs, LANE_BLOCK);
    for (int i = 0; i < map->jacobian.count; i++)
        if (map->jacobian.items[i].column < n)
            resolution->first_costate[map->jacobian.items[i].column] +=
                *weights[map->jacobian.items[i].row] * *outputs[map->outputs + i];
    arena_rewind(arena, mark);
}

/* The multipliers are the costates at the steps' ends. This finds the one at the start, which also answers to
 * any limit that binds within the first step. */
static void find_first_costate(Arena *arena, const Resolution *resolution) {
    const Term *terms = resolution->shooting->program->terms;
    row_fill(resolution->first_costate, resolution->shooting->ode.states, 0);
    add_to_first_costate(arena, resolution, &terms[TERM_STEP]);
    if (terms[TERM_PATH].map)
        add_to_first_costate(arena, resolution, &terms[TERM_PATH]);
}

/* dH/du and d2H/du2 at a sample, `along` the way through each step. */
static void differentiate(const Resolution *resolution, const DenseWindow *window, int sample,
                          const double *along) {
    const Shooting *shooting = resolution->shooting;
    const Map *field = resolution->field;
    const int n = shooting->ode.states, m = resolution->controls->outputs, lanes = window->lanes;
    for (int i = 0; i < n; i++) {
        const double *after = program_row(shooting->program, resolution->multipliers, i) + window->first;
        double *costate = resolution->costates[i];
        const double before = window->first > 0 ? after[-1] : resolution->first_costate[i];
        costate[0] = before + along[0] * (after[0] - before);
        VECTORIZE()
        for (int k = 1; k < lanes; k++)
            costate[k] = after[k - 1] + along[k] * (after[k] - after[k - 1]);
    }
    kernel_run(resolution->controls->evaluate, window->samples[sample], resolution->values, lanes);
    memcpy(resolution->inputs, window->samples[sample], (size_t)field->shape.inputs * sizeof(double *));
    memcpy(resolution->inputs + n, resolution->values, (size_t)m * sizeof(double *));
    memcpy(resolution->inputs + field->shape.inputs, resolution->costates,
           (size_t)(n + 1) * sizeof(double *));
    kernel_run(field->differentiate, resolution->inputs, resolution->outputs, lanes);

    for (int i = 0; i < m; i++) {
        row_fill(resolution->gradient[i], lanes, 0);
        row_fill(resolution->curvature[i], lanes, 0);
    }
    Rows jacobian = resolution->outputs + field->outputs, hessian = jacobian + field->jacobian.count;
    for (int i = 0; i < field->jacobian.count; i++) {
        const Entry entry = field->jacobian.items[i];
        VECTORIZE()
        for (int k = 0; k < (entry.column >= n ? lanes : 0); k++)
            resolution->gradient[entry.column - n][k] += resolution->costates[entry.row][k] * jacobian[i][k];
    }
    for (int i = 0; i < field->hessian.count; i++)
        if (field->hessian.items[i].column >= n &&
            field->hessian.items[i].row == field->hessian.items[i].column)
            memcpy(resolution->curvature[field->hessian.items[i].row - n], hessian[i],
                   (size_t)lanes * sizeof(double));
}

/* What a move of up to `room` down a gradient gains. */
static double gain(double gradient, double curvature, double room) {
    const double move = lesser(gradient / greater(curvature, 0), room);
    return gradient > 0 ? move * (gradient - greater(curvature, 0) * move / 2) : 0;
}

/* How far a control could move. One without bounds or curvature is taken to move by its scale. A coarse grid
 * may have left it at 0, now or in the guess, so that is the largest of any estimate. */
static double room_of(const Shooting *shooting, const double *w, int control) {
    const Program *program = shooting->program;
    const Interval bounds = shooting->constraints.bounds[shooting->scenario->system->first_control + control];
    if (bounds.max - bounds.min < NO_REAL_BOUND)
        return bounds.max - bounds.min;
    const double scale = greater(*shooting_control(shooting, program->scale, control),
                                 program->first_scales[program->states + control]);
    return 1e3 * greater(row_span(shooting_control(shooting, w, control), program->stages), scale);
}

/* -1 on its lower bound, 1 on its upper, else 0. */
static double side_of(const Shooting *shooting, const double *w, int control, int step) {
    const Program *program = shooting->program;
    const int at = (program->states + control) * program->stride + step;
    const double near = ON_BOUND * program->scale[at];
    return (w[at] > program->upper[at] - near) - (w[at] < program->lower[at] + near);
}

static void accumulate(const Resolution *resolution, const DenseWindow *window, int control,
                       const double *along, const double *weights) {
    HoldResiduals *sums = &resolution->residuals[control];
    const double *gradient = resolution->gradient[control], *curvature = resolution->curvature[control];
    const double room = resolution->rooms[control];
    VECTORIZE()
    for (int k = 0; k < window->lanes; k++) {
        const double x = 2 * along[k] - 1, part = weights[k] * gradient[k];
        sums->moments[0][k] += part;
        sums->moments[1][k] += part * x;
        sums->moments[2][k] += part * (1.5 * x * x - 0.5);
        sums->squares[k] += part * gradient[k];
        sums->curvature[k] += weights[k] * curvature[k];
        sums->released[k] += weights[k] * gain(sums->side[k] * gradient[k], curvature[k], room);
    }
}

/* Of the highest power of time, in a step's control. */
static double leading_coefficient(const Shooting *shooting, const double *w, int control, int step) {
    const int degree = (int)shooting->hold;
    double u[HOLD_COUNT];
    for (int i = 0; i <= degree; i++)
        u[i] = *shooting_control_point(shooting, w, control, max_int(degree, 1) * step + i);
    const double h = shooting->durations[step];
    return degree == 0 ? u[0] : degree == 1 ? (u[1] - u[0]) / h : 2 * (u[0] - 2 * u[1] + u[2]) / (h * h);
}

/* The root mean square by which a smooth control through this step and the `other` would depart from the
 * hold's polynomial: the next term of its series, less the part that the lower terms can stand in for. */
static double departure(const Shooting *shooting, const double *w, int control, int step, int other) {
    static const double MONIC_LEGENDRE_RMS[HOLD_COUNT] = {0.2887, 0.07454, 0.01890};
    if (other < 0 || other == shooting->program->stages ||
        timeline_is_junction(shooting->scenario->timeline, other))
        return 0;
    const int terms = (int)shooting->hold + 1;
    const double h = shooting->durations[step], apart = (h + shooting->durations[other]) / 2;
    const double change =
        leading_coefficient(shooting, w, control, other) - leading_coefficient(shooting, w, control, step);
    return MONIC_LEGENDRE_RMS[shooting->hold] * fabs(change) / apart / terms *
           (terms == 1   ? h
            : terms == 2 ? h * h
                         : h * h * h);
}

/* What dH/du does not show. A control that rides a moving limit stays clear of it by about that departure,
 * against the mean of dH/du. A held control can jump at a node for nothing, and a jump shows on one side
 * only. The costates are drawn as straight lines, so the other holds are not seen to depart from them. */
static double unseen_loss(const Resolution *resolution, int control, int step, double mean,
                          double curvature) {
    const Shooting *shooting = resolution->shooting;
    const double before = departure(shooting, resolution->w, control, step, step - 1),
                 after = departure(shooting, resolution->w, control, step, step + 1);
    const bool held = shooting->hold == HOLD_ZERO;
    const double gap = held ? lesser(before, after) : greater(before, after);
    return fabs(mean) * sqrt(3) * gap + (held ? 0 : greater(curvature, 0) * gap * gap / 2);
}

/* No finer grid helps a control that is fixed, or a phase that has chosen its steps. */
static bool may_gain(const Shooting *shooting, int control, int step) {
    const Timeline *timeline = shooting->scenario->timeline;
    return shooting_control(shooting, shooting->program->lower, control)[step] <
               shooting_control(shooting, shooting->program->upper, control)[step] &&
           !(timeline &&
             (timeline_is_junction(timeline, step) || timeline->own_steps[(int)timeline->phase[step]]));
}

static void add_losses(const Resolution *resolution, const DenseWindow *window, int control) {
    const Shooting *shooting = resolution->shooting;
    const HoldResiduals *sums = &resolution->residuals[control];
    const double room = resolution->rooms[control];
    for (int k = 0, step = window->first; k < window->count; k++, step++) {
        if (!may_gain(shooting, control, step))
            continue;
        double variance = sums->squares[k];
        for (int degree = 0; degree <= (int)shooting->hold; degree++)
            variance -= (2 * degree + 1) * square(sums->moments[degree][k]);
        /* One that is near a bound but drawn away from it is held by something else. */
        const bool presses = sums->side[k] * sums->moments[0][k] < 0;
        const double inside =
            presses ? sums->released[k]
                    : gain(sqrt(greater(variance, 0)), sums->curvature[k],
                           lesser(room / 2,
                                  sums->curvature[k] > 0
                                      ? INFINITY
                                      : *shooting_control(shooting, shooting->program->scale, control)));
        resolution->losses[step] +=
            shooting->durations[step] *
            given_or(inside + unseen_loss(resolution, control, step, sums->moments[0][k], sums->curvature[k]),
                     0);
    }
}

static void visit(void *context, const DenseWindow *window) {
    const Resolution *resolution = context;
    const Shooting *shooting = resolution->shooting;
    const double *times = shooting->times + window->first, *durations = shooting->durations + window->first;
    const int m = resolution->controls->outputs;
    for (int i = 0; window->begins && i < m; i++) {
        resolution->residuals[i] = (HoldResiduals){0};
        for (int k = 0; k < window->count; k++)
            resolution->residuals[i].side[k] = side_of(shooting, resolution->w, i, window->first + k);
    }
    for (int p = 0; p < POINTS; p++) {
        double along[TILE], weights[TILE];
        const double *clock = window->samples[SAMPLES[p]][shooting->ode.clock];
        VECTORIZE()
        for (int k = 0; k < window->lanes; k++) {
            along[k] = (clock[k] - times[k]) / durations[k];
            weights[k] = WEIGHTS[p] * window->length[k] / durations[k];
        }
        differentiate(resolution, window, SAMPLES[p], along);
        for (int i = 0; i < m; i++)
            accumulate(resolution, window, i, along, weights);
    }
    for (int i = 0; window->ends && i < m; i++)
        add_losses(resolution, window, i);
}

DenseVisitor resolution_begin(Arena *arena, Resolution *resolution, const double *w, const NlpPoint *point,
                              double *losses) {
    resolution->w = w;
    resolution->multipliers = point->multipliers;
    row_fill(resolution->losses = losses, resolution->shooting->program->stages, 0);
    find_first_costate(arena, resolution);
    for (int i = 0; i < resolution->controls->outputs; i++)
        resolution->rooms[i] = room_of(resolution->shooting, w, i);
    return (DenseVisitor){visit, resolution};
}
