#include "search/smoothing.h"

#include <string.h>

#include "base/numbers.h"
#include "kinks/kinks.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

/* Widths, as fractions of each kink's scale. A cold start tries these until one is solved: too narrow a kink
 * defeats Newton's method, and too wide a one can close off a constraint. */
static const double COLD_WIDTHS[] = {0.1, 0.01, 1};
static const double JUMP_WIDTHS[] = {1, 0.1, 0.01}; /* a jump has no slope but what its rounding gives it */
/* A warm start begins just wide enough for a node to come onto its kink, or to leave it. The last width that
 * is solved must be negligible; going on to the narrowest keeps the error below the check's, in small states
 * too. */
static const double WARM_WIDTH = 1e-3, NEGLIGIBLE = 2e-6, NARROWEST = 2e-8;
/* The ratio of one width to the last. A failure halves the step, in logarithms, and a success lengthens it.
 */
static const double LONGEST_STEP = 0.1, SHORTEST_STEP = 0.8;
static const double JUMP_STEP = 0.5; /* with a longer one, a solution on the edge of a jump may fall off it */
static const double UNNOTICED = 1e-7; /* of a scale: a tenth of what the check allows */
static const double TOLERANCE = 1e-6; /* narrow kinks magnify rounding errors in the gradient */
/* A guess often rests on a kink all along. The kink's scale then comes from moving each variable by this
 * fraction of its own. */
static const double LEAST_MOVE = 0.5;
static const double RESTING_SCALE = 0.01; /* of a state's first */
/* Bounds on the work: the widths tried, and the nodes at which the kinks' ranges are measured. */
enum { MOST_SOLVES = 40, MOST_SAMPLES = 200 };

typedef struct {
    Arena *arena;
    const Shooting *shooting;
    const NlpPoint *solution; /* the last */
    SmoothedSolve *solve;
    void *context;
    double *scales, *ranges;    /* per state and control of the system, and per node of its graph */
    const double *least_scales; /* per state of the program */
} Smoothing;

static void measure(const Smoothing *smoothing, const double *w) {
    const Shooting *shooting = smoothing->shooting;
    const System *system = shooting->scenario->system;
    const Program *program = shooting->program;
    double *point = NEW(smoothing->arena, double, system->symbol_count);
    row_fill(smoothing->ranges, system->graph->nodes.count, 0);
    for (int node = 0; node <= program->stages && !monitor_stopped(shooting->monitor);
         node += 1 + program->stages / MOST_SAMPLES) {
        shooting_point(shooting, w, node, point);
        system_measure_kinks(smoothing->arena, system, point, smoothing->ranges);
    }
    for (int i = 0; i < system->first_setting && !monitor_stopped(shooting->monitor); i++) {
        smoothing->scales[i] = *program_row(program, program->scale, shooting_row(shooting, i));
        point[i] += LEAST_MOVE * smoothing->scales[i];
        system_measure_kinks(smoothing->arena, system, point, smoothing->ranges);
    }
}

/* Whether rounding makes no difference at a point. A term's outputs are states or constraints, and then a
 * cost. */
static bool is_unnoticed(Arena *arena, const Shooting *sharp, const Shooting *smoothed, const double *w) {
    const Program *program = sharp->program;
    double cost = 0, cost_error = 0;
    for (int t = 0; t < TERM_COUNT; t++) {
        const Term *term = &program->terms[t];
        if (!term->map)
            continue;
        Rows exact = shooting_term_values(arena, sharp, term, w),
             rounded = shooting_term_values(arena, smoothed, &smoothed->program->terms[t], w);
        const int last = term->map->outputs - 1;
        for (int k = 0; k < term->nodes; k++) {
            cost += fabs(exact[last][k]);
            cost_error += fabs(rounded[last][k] - exact[last][k]);
            for (int i = 0; i < last; i++) {
                const int row = t == TERM_STEP ? i * program->stride : program_value_row(program, term, i);
                if (!(fabs(rounded[i][k] - exact[i][k]) <= UNNOTICED * program->scale[row]))
                    return false;
            }
        }
    }
    return cost_error <= UNNOTICED * cost;
}

/* Returns the width, or 0 if it is narrow and made no difference to the solution; or infinity without one. */
static double solve_at(const Smoothing *smoothing, double width, NlpPoint *start) {
    Arena *arena = smoothing->arena;
    const ArenaMark mark = arena_mark(arena);
    const Scenario *sharp = smoothing->shooting->scenario;
    Scenario scenario = *sharp;
    scenario.system = system_smoothed(arena, sharp->system, smoothing->ranges, width);
    scenario.model = model_smoothed(arena, sharp->model, sharp->system, smoothing->scales, width);
    const Shooting *smoothed = builder_with_scenario(arena, smoothing->shooting, &scenario);
    smoothed->program->least_scales = smoothing->least_scales;
    start->mu = start->warm ? 0.01 * width : 0;
    const bool solved = smoothing->solve(smoothing->context, smoothed, start, TOLERANCE);
    const bool sharp_enough = solved && width <= WARM_WIDTH &&
                              is_unnoticed(arena, smoothing->shooting, smoothed, smoothing->solution->w);
    arena_rewind(arena, mark);
    return !solved ? INFINITY : sharp_enough ? 0 : width;
}

/* Returns the width that was solved, or infinity. */
static double solve_first(const Smoothing *smoothing, NlpPoint *point) {
    measure(smoothing, point->w);
    if (point->warm)
        return solve_at(smoothing, WARM_WIDTH, point);
    const double *widths = smoothing->shooting->scenario->system->has_jumps ? JUMP_WIDTHS : COLD_WIDTHS;
    double width = INFINITY;
    for (int i = 0;
         i < COUNT_OF(COLD_WIDTHS) && width == INFINITY && !monitor_stopped(smoothing->shooting->monitor);
         i++)
        width = solve_at(smoothing, widths[i], point);
    if (width < INFINITY)
        measure(smoothing, point->w); /* the guess may have been a poor guide */
    return width;
}

/* On a kink, a solution's distance from it is in proportion to the width, and Newton's method converges only
 * from within about a width. So the start is extrapolated from the last two solutions, short of any bound. */
static void extrapolate(const Program *program, const double *earlier, double factor, double *w) {
    for (int i = 0; i < program->variable_count; i++) {
        const double down = greater(w[i] - program->lower[i], 0), up = greater(program->upper[i] - w[i], 0);
        w[i] += clamp(factor * (w[i] - earlier[i]), (LONGEST_STEP - 1) * down, (1 - LONGEST_STEP) * up);
    }
}

/* From a solution at the width `reached`. Returns the last width that was solved. */
static double narrow(const Smoothing *smoothing, NlpPoint *point, double reached) {
    const Program *program = smoothing->shooting->program;
    NlpPoint start = nlp_point_create(smoothing->arena, program, NULL);
    double *last = RESERVE(smoothing->arena, double, program->variable_count),
           *earlier = COPY(smoothing->arena, double, point->w, program->variable_count);
    const size_t bytes = (size_t)program->variable_count * sizeof(double);
    double step = LONGEST_STEP, before = INFINITY;
    for (int i = 0; i < MOST_SOLVES && reached > NARROWEST && step < SHORTEST_STEP; i++) {
        if (smoothing->shooting->scenario->system->has_jumps && reached > WARM_WIDTH)
            step = greater(step, JUMP_STEP);
        const double width = step * reached;
        memcpy(last, point->w, bytes);
        nlp_point_copy(point, &start);
        extrapolate(program, earlier, (reached - width) / (before - reached), start.w);
        const double solved = solve_at(smoothing, width, &start);
        if (solved < INFINITY) {
            memcpy(earlier, last, bytes);
            before = reached;
            reached = solved;
            step = greater(step * sqrt(step), LONGEST_STEP);
        } else if (reached <= NEGLIGIBLE || monitor_stopped(smoothing->shooting->monitor)) {
            break;
        } else {
            step = sqrt(step);
        }
    }
    return reached;
}

/* A state that rests on its kink shrinks with the width, and its scale must not follow it down. */
static const double *keep_scales(Arena *arena, const Program *program) {
    double *least = RESERVE(arena, double, program->states);
    for (int i = 0; i < program->states; i++)
        least[i] = greater(RESTING_SCALE * program->first_scales[i], given_at(program->least_scales, i, 0));
    return least;
}

/* Such a state is nothing but the error of the rounding, which the check would hold against it. So the true
 * dynamics replace the states, unless they are unstable and lead elsewhere. */
static void follow_true_dynamics(Arena *arena, const Shooting *shooting, double *w) {
    const Program *program = shooting->program;
    double *rolled = COPY(arena, double, w, program->first_value);
    guess_roll_out(arena, shooting, rolled);
    for (int i = 0; i < program->states; i++)
        for (int k = 0, at = i * program->stride; k <= program->stages; k++, at++)
            if (!(fabs(rolled[at] - w[at]) <=
                  TOLERANCE / 2 * greater(program->scale[at], program->first_scales[i])))
                return;
    memcpy(w, rolled, (size_t)program->first_value * sizeof(double));
}

bool smoothing_solve(Arena *arena, const Shooting *shooting, NlpPoint *point, SmoothedSolve *solve,
                     void *context) {
    const System *system = shooting->scenario->system;
    const Smoothing smoothing = {arena,
                                 shooting,
                                 point,
                                 solve,
                                 context,
                                 NEW(arena, double, system->first_setting),
                                 NEW(arena, double, system->graph->nodes.count),
                                 keep_scales(arena, shooting->program)};
    const double first = solve_first(&smoothing, point);
    if (first == INFINITY || narrow(&smoothing, point, first) > NEGLIGIBLE)
        return false;
    follow_true_dynamics(arena, shooting, point->w);
    return true;
}
