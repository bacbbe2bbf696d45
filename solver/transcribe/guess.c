#include "transcribe/guess.h"

#include <float.h>

#include "base/numbers.h"
#include "rewrite/delay_lines.h"
#include "transcribe/delay_states.h"
#include "transcribe/junctions.h"

enum { KNOTS = 7 }; /* of a random curve: enough for a few swings, and still smooth */

static const double HORIZON_SPREAD = 5; /* either way, of a random start: wider, and most would fail */

/* The signal at a fraction of its length, between its values. */
static double stretched(Signal signal, double fraction) {
    const double place = fraction * (signal.count - 1);
    const int before = min_int((int)place, signal.count - 1);
    return signal.values[before] + (place - before) * (signal_at(signal, before + 1) - signal.values[before]);
}

static double middle(double min, double max) {
    return max - min < NO_REAL_BOUND ? min / 2 + max / 2 : clamp(0, min, max);
}

/* Brings a row within its bounds, and repeats its last value in the spare lanes, where the maps run too. */
static void settle_row(const Program *program, double *w, int row) {
    double *values = program_row(program, w, row);
    const double *lower = program_row(program, program->lower, row),
                 *upper = program_row(program, program->upper, row);
    const int nodes = program_row_nodes(program, row);
    for (int k = 0; k < nodes; k++)
        values[k] = clamp(values[k], lower[k], upper[k]);
    row_fill(values + nodes, program->stride - nodes, values[nodes - 1]);
}

/* A series that goes with the times of another grid, at a fraction of its horizon. */
static double regridded(Signal signal, Signal grid, bool held, double fraction) {
    const int steps = grid.count - 1;
    const Signal nodes = {.count = grid.count, .times = grid.values};
    const double time = grid.values[0] + fraction * (grid.values[steps] - grid.values[0]);
    const int step = clamp_to_int(signal_knot_before(nodes, time), 0, steps - 1);
    const double length = grid.values[step + 1] - grid.values[step],
                 place = step + (length > 0 ? (time - grid.values[step]) / length : 1);
    return held ? signal.values[step] : stretched(signal, clamp(place / steps, 0, 1));
}

/* A series may jump where a phase ends, so the nodes of a junction read it just to either side. */
static double reading_time(const Shooting *shooting, int step, double lead) {
    const Timeline *timeline = shooting->scenario->timeline;
    const int node = step + (int)lead;
    const int side = timeline_is_junction(timeline, node - 1) - timeline_is_junction(timeline, node);
    return (shooting->times[step] + lead * shooting->durations[step]) * (1 + side * 16 * DBL_EPSILON);
}

/* Each of the row's values stands for the moment `lead` of the way through its step. */
static void draw(const Shooting *shooting, const PlanSeries *given, double *w, int row, Signal signal,
                 double lead) {
    const Program *program = shooting->program;
    const double *times = shooting->times, span = times[program->stages] - times[0];
    const int steps = given->time.count - 1;
    const bool on_grid =
        steps > 0 && signal.count > 2 && (signal.count == steps || (signal.count - 1) % steps == 0);
    /* A value per step, stretched over as many steps, stays as it is. */
    const bool by_step = row >= program->states && shooting->hold == HOLD_ZERO &&
                         (shooting->even || signal.count == program->stages);
    const int nodes = program_row_nodes(program, row),
              rotation = by_step ? delay_lead(shooting->scenario, row - program->states) : 0;
    for (int k = 0; k < nodes; k++) {
        const double clock = reading_time(shooting, k, lead),
                     fraction = span > 0 ? lesser((clock - times[0]) / span, 1) : 0;
        program_row(program, w, row)[(k + rotation) % nodes] =
            signal.times
                ? signal_value(signal, clock * (shooting->free_time ? shooting_horizon(shooting, w) : 1))
            : on_grid ? regridded(signal, given->time, signal.count == steps, fraction)
                      : stretched(signal, by_step ? (double)k / max_int(1, program->stages - 1) : fraction);
    }
    settle_row(program, w, row);
}

static void draw_control(const Shooting *shooting, const PlanSeries *given, double *w, int control,
                         Signal signal) {
    const int row = shooting->program->states + control;
    draw(shooting, given, w, row, signal, shooting->hold == HOLD_ZERO ? 0.5 : 1);
    if (shooting->hold != HOLD_ZERO)
        draw(shooting, given, w, shooting->memory[control], signal, 0);
    if (shooting->hold == HOLD_QUADRATIC)
        draw(shooting, given, w, row + shooting->scenario->system->spec.control_count, signal, 0.5);
}

static void draw_variable(const Shooting *shooting, const PlanSeries *given, double *w, int index,
                          const Signal *series, double start, double end) {
    const Scenario *scenario = shooting->scenario;
    const Variable *variable = system_variable(scenario->system, index);
    start = given_or(start, given_or(end, middle(scenario->min[index], scenario->max[index])));
    const double line[] = {given_or(variable->guess[0], start),
                           given_or(variable->guess[1], given_or(end, start))};
    const Signal signal = series && series->count > 0 ? *series : (Signal){line, .count = 2};
    if (index < scenario->system->first_control)
        draw(shooting, given, w, index, signal, 0);
    else
        draw_control(shooting, given, w, index - scenario->system->first_control, signal);
}

static void remember_controls(const Shooting *shooting, double *w) {
    const Program *program = shooting->program;
    junctions_settle_guess(shooting, w);
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++) {
        for (int k = shooting->hold != HOLD_ZERO; shooting->memory[i] && k <= program->stages; k++)
            program_row(program, w, shooting->memory[i])[k] =
                shooting_control(shooting, w, i)[max_int(k - 1, 0)];
        if (shooting->memory[i])
            settle_row(program, w, shooting->memory[i]);
    }
    delay_states_guess(shooting, w);
}

double guess_horizon(const Scenario *scenario, const PlanSeries *given) {
    return clamp(given->horizon > 0 ? given->horizon : scenario_guessed_horizon(scenario),
                 scenario->horizon.min, scenario->horizon.max);
}

void guess_set_horizon(const Shooting *shooting, double horizon, double *w) {
    row_fill(program_row(shooting->program, w, shooting->scenario->system->spec.state_count),
             shooting->program->stride, horizon);
}

void guess_lines(const Shooting *shooting, const PlanSeries *given, double *w) {
    const Scenario *scenario = shooting->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    if (shooting->free_time)
        guess_set_horizon(shooting, guess_horizon(scenario, given), w);
    for (int i = 0; i < spec->state_count; i++)
        draw_variable(shooting, given, w, i, given->states ? &given->states[i] : NULL, scenario->initial[i],
                      scenario->final[i]);
    for (int i = 0; i < spec->control_count; i++)
        draw_variable(shooting, given, w, spec->state_count + i, given->controls ? &given->controls[i] : NULL,
                      scenario->applied[i], NAN);
    remember_controls(shooting, w);
}

PlanSeries guess_from_model(Arena *arena, const Scenario *scenario, PlanSeries given) {
    const System *system = scenario->system;
    const Network *network = model_network(scenario->model);
    if (given.states || given.controls || !network || !network->guess)
        return given;
    Signal *series = NEW(arena, Signal, system->first_setting);
    for (int i = 0; i < network->state_count + network->control_count; i++)
        series[network_symbol(network, system, i)] =
            (Signal){network->guess + (size_t)i * network->guess_nodes, .count = network->guess_nodes};
    return (PlanSeries){series, series + system->first_control, .horizon = given.horizon};
}

bool guess_is_a_plan(const Shooting *shooting, const PlanSeries *given) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    bool whole = given->states && (given->controls || spec->control_count == 0);
    for (int i = 0; whole && i < spec->state_count + spec->control_count; i++)
        whole = (i < spec->state_count ? given->states[i] : given->controls[i - spec->state_count]).count > 2;
    return whole;
}

void guess_roll_out(Arena *arena, const Shooting *shooting, double *w) {
    guess_roll_out_segments(arena, shooting, shooting->program->stages + 1, w);
}

void guess_roll_out_segments(Arena *arena, const Shooting *shooting, int length, double *w) {
    const ArenaMark mark = arena_mark(arena);
    const Program *program = shooting->program;
    const Map *step = program->terms[TERM_STEP].map;
    Rows inputs = rows_create(arena, step->shape.inputs, LANE_BLOCK),
         next = rows_create(arena, step->outputs, LANE_BLOCK);
    Rows all = shooting_inputs(arena, shooting, w, 0);
    for (int k = 0; k < program->stages; k++) {
        if ((k + 1) % length == 0)
            continue;

        for (int i = 0; i < step->shape.inputs; i++)
            row_fill(inputs[i], LANE_BLOCK, all[i][k]);
        kernel_run(step->evaluate, inputs, next, LANE_BLOCK);
        bool bounded = true; /* a run that blows up stays where it was */
        for (int i = 0; i < program->states; i++)
            bounded &= fabs(next[i][0] - *program_row(program, w, i)) <
                       1e6 * *program_row(program, program->scale, i);
        for (int i = 0, at = k + 1; i < program->states; i++, at += program->stride)
            w[at] = clamp(bounded ? next[i][0] : w[at - 1], program->lower[at], program->upper[at]);
    }
    for (int i = 0; i < program->states; i++)
        settle_row(program, w, i);
    arena_rewind(arena, mark);
}

/* Adds a curve through so many random knots to each row. If it is to fill the `whole_range`, it replaces a
 * row that has two bounds instead. */
static void add_curves(const Shooting *shooting, double fraction, int count, bool whole_range, Random *random,
                       double *w) {
    const Program *program = shooting->program;
    const System *system = shooting->scenario->system;
    for (int variable = 0; variable < system->first_control + program->controls; variable++) {
        const int row = shooting_row(shooting, variable);
        double knots[KNOTS], *values = program_row(program, w, row);
        for (int i = 0; i < count; i++)
            knots[i] = random_uniform(random, -fraction, fraction);
        const bool constant = variable < system->first_control && system->spec.states[variable].constant;
        const int nodes = constant ? 1 : program_row_nodes(program, row),
                  at = row * program->stride + nodes / 2;
        const double half = (program->upper[at] - program->lower[at]) / 2;
        const bool replaced = whole_range && half < NO_REAL_BOUND;
        const double scale =
            replaced ? half : lesser(greater(program->scale[at], program->first_scales[row]), half);
        for (int k = 0; k < nodes; k++)
            values[k] = (replaced ? program->lower[at] + half : values[k]) +
                        scale * stretched((Signal){knots, .count = count}, (double)k / nodes);
        if (constant)
            row_fill(values, program->stride, clamp(*values, program->lower[at], program->upper[at]));
        settle_row(program, w, row);
    }
    remember_controls(shooting, w);
}

void guess_perturb(const Shooting *shooting, double fraction, Random *random, double *w) {
    add_curves(shooting, fraction, KNOTS, false, random, w);
}

/* Odd starts follow the dynamics, and even ones do not. They take turns, in pairs, to keep around the guess
 * and to cover the bounds. Few knots make one wide detour, and many make swings. */
void guess_explore(Arena *arena, const Shooting *shooting, uint64_t seed, int index, double *w) {
    Random random = {random_bits(&(Random){seed}) ^ random_bits(&(Random){~(uint64_t)index})};
    if (shooting->free_time) {
        const Horizon range = shooting->scenario->horizon;
        const double guess = shooting_horizon(shooting, w),
                     shortest = greater(guess / HORIZON_SPREAD, range.min),
                     longest = lesser(guess * HORIZON_SPREAD, range.max);
        guess_set_horizon(shooting, shortest * pow(longest / shortest, random_uniform(&random, 0, 1)), w);
    }
    const int knots = 2 + random_index(&random, KNOTS - 1);
    add_curves(shooting, 1, knots, index / 2 % 2, &random, w);
    if (index % 2)
        guess_roll_out(arena, shooting, w);
}
