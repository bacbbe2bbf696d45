#include "fit/free_run.h"

#include <string.h>

#include "base/numbers.h"
#include "data/forcing.h"
#include "data/logged_delays.h"
#include "data/window_grid.h"
#include "filter/belief.h"
#include "fit/flow.h"
#include "simulation/ivp.h"
#include "simulation/point.h"

/* Of each step: far below the error of any measurement, and yet wide enough for one step to a row where an
 * oscillation has only nine rows. The tighter one is for a state that moves little about a large value. */
static const double MOTION_TOLERANCE = 1e-6, TOLERANCE = 1e-9;

typedef struct {
    Random *random;
    int count;
    int *states;   /* per noise; -1 if the system has no such state */
    double *root;  /* of the noises' covariance in unit time */
    double *later; /* per noise: the score that an interval's start shares with its end */
    double *scores;
} Kicks;

typedef struct {
    const Records *records;
    const Kicks *kicks; /* may be NULL */
    Ivp *ivp;
    const PointKernel *next; /* in its place, for a discrete system */
    double *inputs;          /* the states, the forcing and the time */
} FreeRunner;

static bool same_forcing(const Records *records, int row, int other) {
    return memcmp(records_forcing(records, row), records_forcing(records, other),
                  (size_t)records->forcing_count * sizeof(double)) == 0;
}

/* Takes the states among the inputs on from one time to another. */
static bool advance(const FreeRunner *runner, double from, double to) {
    const int n = runner->records->system->spec.state_count;
    if (!runner->next)
        return ivp_advance(runner->ivp, to, runner->inputs) == IVP_REACHED;
    bool finite = true;
    for (long step = 0; finite && from + (double)step < to; step++) {
        runner->inputs[n + forcing_width(runner->records)] = from + (double)step;
        point_run(runner->next);
        for (int i = 0; i < n; i++)
            finite &= isfinite(runner->inputs[i] = runner->next->outputs[i]) != 0;
    }
    return finite;
}

/* Returns where the forcing next changes, which is `end` at the latest. */
static double begin_stretch(const FreeRunner *runner, int row, double time, double end) {
    const Records *records = runner->records;
    double *forcing = runner->inputs + records->system->spec.state_count;
    forcing_write(records, row, time, forcing);
    forcing[forcing_width(records)] = time;
    end = logged_delays_next_edge(records, row, time, end);
    if (!runner->next)
        ivp_start(runner->ivp, runner->inputs, end);
    return end;
}

static Kicks create_kicks(Arena *arena, const System *system, NoiseLevels noise, Random *random) {
    const int count = noise.process_count;
    const Kicks kicks = {random,
                         count,
                         RESERVE(arena, int, count),
                         RESERVE(arena, double, (count * count)),
                         NEW(arena, double, count),
                         RESERVE(arena, double, count)};
    for (int i = 0; i < count; i++) {
        kicks.states[i] = names_find(system_states(system), noise.process[i].name);
        for (int j = 0; j < count; j++)
            kicks.root[i * count + j] = noise.process[i].value * noise.process[j].value *
                                        given_at(noise.correlation, i * count + j, i == j);
    }
    covariance_root(count, kicks.root, kicks.root);
    return kicks;
}

/* An interval's noise comes as a kick at each end. Each has a third of its variance, and they share a sixth,
 * which is the rule that noise/innovations.c fits by. A discrete step has all at its end. Noise empties a
 * state that cannot be negative, and no more. */
static void kick(const FreeRunner *runner, double duration, bool at_end) {
    const Kicks *kicks = runner->kicks;
    const bool discrete = runner->next;
    if (!kicks || (discrete && !at_end))
        return;
    for (int i = 0; i < kicks->count; i++) {
        const double score = random_normal(kicks->random);
        kicks->scores[i] = discrete ? score
                           : at_end ? (score + kicks->later[i]) / 2
                                    : (kicks->later[i] = score / sqrt(3));
        if (kicks->states[i] < 0)
            continue;
        double *state = &runner->inputs[kicks->states[i]];
        const bool floored = runner->records->system->spec.states[kicks->states[i]].min == 0 && *state >= 0;
        for (int j = 0; j <= i; j++)
            *state += sqrt(duration) * kicks->root[i * kicks->count + j] * kicks->scores[j];
        *state = floored ? greater(0, *state) : *state;
    }
}

/* The solver runs on through rows at which the forcing does not change. */
static void run_trajectory(const FreeRunner *runner, Span run, double *states) {
    const Records *records = runner->records;
    const size_t n = (size_t)records->system->spec.state_count, rows = (size_t)records->rows;
    double *inputs = runner->inputs;
    for (size_t i = 0; i < n; i++)
        inputs[i] = states[i * rows + run.first];
    bool finite = true;
    double until = -INFINITY;
    for (int row = run.first, change = row; row + 1 < run.end; row++) {
        while (change == row || (change + 1 < run.end && same_forcing(records, row, change) &&
                                 (!records->holds || same_forcing(records, row, change + 1))))
            change++;
        const double duration = records->time[row + 1] - records->time[row];
        kick(runner, duration, false);
        until = runner->kicks ? -INFINITY : until;
        for (double time = records->time[row]; finite && time < records->time[row + 1];) {
            if (time >= until)
                until = begin_stretch(runner, row, time, records->time[runner->kicks ? row + 1 : change]);
            const double end = lesser(until, records->time[row + 1]);
            finite = advance(runner, time, end);
            time = end;
        }
        kick(runner, duration, true);
        for (size_t i = 0; i < n; i++)
            states[i * rows + row + 1] = finite ? inputs[i] : NAN;
    }
}

void free_run_with_noise(Arena *arena, const Records *records, const Model *model, Random *random,
                         const Monitor *monitor, double *states) {
    const ArenaMark mark = arena_mark(arena);
    const Binding binding = flow_bind(arena, records, model, (Learned){.only_runs = true}, monitor);
    const Kicks kicks = random ? create_kicks(arena, records->system, model->noise, random) : (Kicks){0};
    FreeRunner runner = {.records = records, .kicks = kicks.count > 0 ? &kicks : NULL};
    if (records->system->spec.discrete) {
        const Map *field = binding_dynamics(&binding, NULL, 0);
        runner.next = point_create(arena, field->evaluate, field->shape.inputs, field->outputs);
        runner.inputs = runner.next->inputs;
    } else {
        runner.ivp = ivp_create(
            arena, (IvpProblem){&binding, .clock = binding.shape.inputs - 1, .tolerance = TOLERANCE,
                                .resolution = window_grid_mean_interval(records) / 2, .most_cost = INFINITY,
                                .motion_tolerance = MOTION_TOLERANCE});
        runner.inputs = NEW(arena, double, binding.shape.inputs);
    }
    for (int i = 0; i < records->run_count; i++)
        run_trajectory(&runner, records->runs[i], states);
    arena_rewind(arena, mark);
}

void free_run(Arena *arena, const Records *records, const Model *model, const Monitor *monitor,
              double *states) {
    free_run_with_noise(arena, records, model, NULL, monitor, states);
}
