/* Newton's method starts with every stage at the substep's start, and keeps its factors while it converges
 * fast. Where it fails, the substep is shortened until it succeeds, and then lengthened again, each solution
 * starting the next. That follows the solution which belongs to the motion, if the equations have several. */
#include "integrate/stages.h"

#include <float.h>
#include <string.h>

#include "base/numbers.h"

static const double ROUNDING = 1e-15; /* leaves a step smooth enough for an optimiser's last iterations */
enum { CACHE_NUMBERS = 1 << 17 };     /* a tile should fit a second-level cache of a megabyte */
/* Round choices, which trade the work lost on equations with no solution against giving up too soon. */
enum { MOST_FACTORISATIONS = 10, MOST_ROUNDS = 60, SHORTENING = 8, LENGTHENING = 4 };
static const double LEAST_ADVANCE = 0.01; /* of the part solved: less shows that the solution turns back */

/* By Gauss-Jordan elimination. No rule's matrix needs pivoting. */
static void invert_rule(const ImplicitRule *rule, StageRule *inverse) {
    const int s = rule->stages;
    memcpy(inverse->w, rule->a, sizeof rule->a);
    for (int k = 0; k < s; k++) {
        const double pivot = inverse->w[k][k];
        inverse->w[k][k] = 1;
        for (int j = 0; j < s; j++)
            inverse->w[k][j] /= pivot;
        for (int i = (k + 1) % s; i != k; i = (i + 1) % s) {
            const double multiplier = inverse->w[i][k];
            inverse->w[i][k] = 0;
            for (int j = 0; j < s; j++)
                inverse->w[i][j] -= multiplier * inverse->w[k][j];
        }
    }
}

static StageRule prepare_rule(const ImplicitRule *rule) {
    const int s = rule->stages;
    StageRule prepared = {.stages = s, .points = s + (rule->start[s - 1] != 0)};
    invert_rule(rule, &prepared);
    for (int i = 0; i < s; i++) {
        prepared.c[i] = rule->c[i];
        prepared.b[i] = rule->a[s - 1][i];
        for (int j = 0; j < s; j++) {
            prepared.row_sums[i] += prepared.w[i][j];
            prepared.v[i] += prepared.w[i][j] * rule->start[j];
        }
    }
    prepared.b[s] = rule->start[s - 1];
    return prepared;
}

static void find_pattern(Arena *arena, Stages *stages) {
    const Pattern jacobian = stages->ode.field->jacobian;
    const int n = stages->ode.states;
    EliminationGraph *graph = elimination_begin(arena, n);
    for (int i = 0; i < jacobian.count; i++)
        if (jacobian.items[i].row < n && jacobian.items[i].column < n)
            elimination_mark(graph, jacobian.items[i].row, jacobian.items[i].column);
    stages->elimination = elimination_finish(graph);
    stages->entries = RESERVE(arena, int, jacobian.count);
    for (int i = 0; i < jacobian.count; i++) {
        const Entry entry = jacobian.items[i];
        stages->entries[i] = entry.row < n && entry.column < n
                                 ? elimination_entry(&stages->elimination, entry.row, entry.column)
                                 : -1;
    }
}

static void create_rows(Arena *arena, Stages *stages) {
    const Map *field = stages->ode.field;
    const size_t n = (size_t)stages->ode.states, s = (size_t)stages->rule.stages,
                 width = (size_t)stages->width;
    stages->states = RESERVE(arena, double, (s + 1) * n * width);
    stages->weights = NEW(arena, double, (s + 1) * field->outputs * width);
    for (size_t p = 0; p <= s; p++) {
        double **inputs = stages->inputs[p] = NEW(arena, double *, field->shape.inputs + field->outputs);
        rows_list(inputs, stages_row(stages, (int)p, 0), (int)n, width);
        inputs[stages->ode.clock] = RESERVE(arena, double, width);
        rows_list(inputs + field->shape.inputs, stages->weights + p * field->outputs * width, field->outputs,
                  width);
        stages->results[p] = rows_create(
            arena, (int)p < stages->rule.points ? map_derivative_outputs(field) : field->outputs, (int)width);
    }
    stages->integrals = rows_create(arena, field->outputs - (int)n, (int)width);
    stages->length = RESERVE(arena, double, width);
    stages->h = RESERVE(arena, double, width);
    stages->status = RESERVE(arena, double, width);
    stages->last = RESERVE(arena, double, width);
    stages->reached = RESERVE(arena, double, width);
    stages->anchor = RESERVE(arena, double, (s * n * width));
    stages->factors = RESERVE(arena, double, (s * s * stages->elimination.count * width));
    stages->vector = RESERVE(arena, double, (s * n * LANE_BLOCK));
    stages->scratch = RESERVE(arena, int, n);
}

Stages *stages_create(Arena *arena, Ode ode, const ImplicitRule *rule, Substep substep,
                      size_t numbers_per_lane) {
    Stages *stages = NEW(arena, Stages, 1);
    *stages =
        (Stages){ode, prepare_rule(rule), substep, ROUNDING, true, .kernels = SIMD_SELECT(STAGE_KERNELS)};
    find_pattern(arena, stages);
    numbers_per_lane += (size_t)rule->stages * ((size_t)rule->stages * stages->elimination.count +
                                                ode.states + map_derivative_outputs(ode.field));
    stages->width = LANE_BLOCK * clamp_to_int((double)CACHE_NUMBERS / LANE_BLOCK / (double)numbers_per_lane,
                                              1, TILE / LANE_BLOCK);
    create_rows(arena, stages);
    return stages;
}

static void copy_lanes(const Stages *stages, double *to, const double *from) {
    memcpy(to, from, (size_t)stages->lanes * sizeof(double));
}

int stages_load(Stages *stages, Rows inputs, int first, int lanes) {
    const Ode ode = stages->ode;
    const int s = stages->rule.stages, duration = ode.field->shape.inputs;
    stages->lanes = tile_width(lanes - first, stages->width);
    stages->reusable = false;
    stages->clock = inputs[ode.clock] + first;
    for (int i = 0; i < ode.states; i++)
        copy_lanes(stages, stages_row(stages, s - 1, i), inputs[i] + first);
    for (int p = 0; p <= s; p++)
        for (int i = ode.states; i < duration; i++)
            if (i != ode.clock)
                stages->inputs[p][i] = inputs[i] + first;
    for (int i = ode.states; i < ode.field->outputs; i++)
        row_fill(stages->integrals[i - ode.states], stages->lanes, 0);
    const double share = 1. / stages->substep.count;
    for (int k = 0; k < stages->lanes; k++)
        stages->length[k] = share * given_or(stages->substep.duration, inputs[duration][first + k]);
    return stages->lanes;
}

static void set_clocks(const Stages *stages, int substep) {
    for (int p = 0; p <= stages->rule.stages; p++) {
        double *clock = stages->inputs[p][stages->ode.clock];
        const double *start = stages->clock, *length = stages->length, *h = stages->h,
                     c = ode_stage_time(stages->ode, stages->rule.c[p]);
        VECTORIZE()
        for (int k = 0; k < stages->lanes; k++)
            clock[k] = start[k] + substep * length[k] + c * h[k];
    }
}

void stages_select(const Stages *stages, int substep) {
    copy_lanes(stages, stages->h, stages->length);
    set_clocks(stages, substep);
}

void stages_run(const Stages *stages, Kernel kernel) {
    for (int p = 0; p < stages->rule.points; p++)
        kernel_run(kernel, stages->inputs[p], stages->results[p], stages->lanes);
}

/* Iterates in the open lanes. False if any is left unsolved. */
static bool iterate(Stages *stages) {
    const Map *field = stages->ode.field;
    bool fresh = !stages->reusable, solved = true;
    stages->reusable = true;
    row_fill(stages->last, stages->lanes, INFINITY);
    for (int factorisations = 0; (factorisations += fresh) <= MOST_FACTORISATIONS;) {
        stages_run(stages, fresh ? field->differentiate : field->evaluate);
        const int left = stages->kernels->correct(stages, fresh);
        solved &= !(left & SOME_FAILED);
        if (!(left & SOME_OPEN))
            return solved;
        fresh = left & SOME_SLOW;
        stages->reusable &= !fresh;
    }
    return false;
}

/* Chooses the part of the substep that a lane tries next. False if there is none. */
static bool continue_lane(const Stages *stages, int lane, bool may_go_on) {
    const int n = stages->ode.states, count = stages->rule.stages * n;
    const bool solved = stages->status[lane] == LANE_SOLVED;
    const double tried = stages->h[lane], before = stages->reached[lane], whole = stages->length[lane];
    if (solved && tried == whole)
        return false;
    const double advance = solved ? LENGTHENING * (tried - before) : (tried - before) / SHORTENING;
    const double reached = stages->reached[lane] = solved ? tried : before;
    may_go_on &= fabs(advance) > LEAST_ADVANCE * fabs(reached) + DBL_EPSILON * fabs(whole);
    for (int i = 0; i < count; i++) {
        const size_t at = (size_t)i * stages->width + lane;
        if (solved)
            stages->anchor[at] = stages->states[at];
        stages->states[at] = !may_go_on     ? NAN
                             : reached != 0 ? stages->anchor[at]
                                            : stages_row(stages, stages->rule.stages, i % n)[lane];
    }
    stages->h[lane] = may_go_on && fabs(reached + advance) < fabs(whole) ? reached + advance : whole;
    stages->status[lane] = may_go_on ? LANE_OPEN : LANE_SOLVED;
    return may_go_on;
}

void stages_solve(Stages *stages, int substep) {
    const int s = stages->rule.stages;
    for (int p = 0; p <= s; p++)
        if (p != s - 1)
            memcpy(stages_row(stages, p, 0), stages_row(stages, s - 1, 0),
                   (size_t)stages->ode.states * stages->width * sizeof(double));
    stages_select(stages, substep);
    row_fill(stages->status, stages->lanes, LANE_OPEN);
    if (iterate(stages))
        return;
    row_fill(stages->reached, stages->lanes, 0);
    for (int round = 0;; round++) {
        const bool may_go_on =
            stages->persistent && round < MOST_ROUNDS && !monitor_stopped(stages->ode.field->monitor);
        bool open = false;
        for (int k = 0; k < stages->lanes; k++)
            open |= continue_lane(stages, k, may_go_on);
        set_clocks(stages, substep);
        stages->reusable = false;
        if (!open)
            return;
        iterate(stages);
    }
}

void stages_write(const Stages *stages, Rows outputs, int first) {
    const int n = stages->ode.states;
    for (int i = 0; i < stages->ode.field->outputs; i++)
        copy_lanes(stages, outputs[i] + first,
                   i < n ? stages_row(stages, stages->rule.stages - 1, i) : stages->integrals[i - n]);
}
