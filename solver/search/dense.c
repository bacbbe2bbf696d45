#include "search/dense.h"

#include <string.h>

const double WINDOW_FRACTIONS[WINDOW_SAMPLES] = {0, 1e-3, 0.25, 0.5, 0.75, 1 - 1e-3, 1};

static const double FINE_TOLERANCE = 1e-9; /* a thousandth of what the check has to tell apart */
/* RK4 passes the check with 30 or more substeps to an oscillation, which then has 20 samples. An implicit
 * method may step over a fast transient, so it gets more windows than its substeps ask for. */
enum { SUBSTEPS_PER_WINDOW = 6, IMPLICIT_WINDOWS = 4, MOST_WINDOWS = 256 };
/* Under an implicit plan, the explicit integrator gives way to Radau after so many steps within one of the
 * plan's, shared among the samples: about the cost of the 60 or so with which Radau follows a fast transient.
 */
enum { EXPLICIT_STEPS = 200, LEAST_EXPLICIT_STEPS = 12 };

Dense *dense_create(Arena *arena, const Shooting *shooting) {
    Dense *dense = NEW(arena, Dense, 1);
    dense->shooting = shooting;
    dense->tolerance = FINE_TOLERANCE;
    dense->fine = stepper_create(arena, shooting->ode, &INTEGRATORS[INTEGRATOR_ADAPTIVE], (Substep){1, NAN});
    for (int s = 0; s < WINDOW_SAMPLES; s++) {
        dense->window.samples[s] = NEW(arena, double *, dense->fine.map->shape.inputs);
        dense->own[s] = rows_create(arena, shooting->ode.states + 3, TILE);
    }
    return dense;
}

static void point_at_piece(Dense *dense, const double *w, const Piece *piece, bool sampled) {
    const Ode ode = dense->shooting->ode;
    for (int s = 0; s < WINDOW_SAMPLES; s++) {
        double **inputs = dense->window.samples[s];
        Rows own = dense->own[sampled ? s : 0];
        shooting_piece_inputs(dense->shooting, piece, w, dense->window.first, inputs);
        memcpy(inputs, own, (size_t)ode.states * sizeof *inputs);
        inputs[ode.clock] = own[ode.states + 1];
        inputs[ode.field->shape.inputs] = own[ode.states + 2];
    }
}

static void create_radau(Dense *dense) {
    dense->radau =
        stepper_create(dense->arena, dense->shooting->ode, &ADAPTIVE_RADAU_INTEGRATOR, (Substep){1, NAN});
    *dense->radau.control = dense->control;
}

void dense_advance(Dense *dense, Rows inputs, Rows outputs, int count) {
    if (!dense->stiff)
        stepper_run(dense->fine, inputs, outputs, count);
    dense->stiff |= dense->fine.control->exhausted && !monitor_stopped(dense->fine.map->monitor);
    if (dense->stiff && !dense->radau.map)
        create_radau(dense);
    if (dense->stiff)
        stepper_run(dense->radau, inputs, outputs, count);
}

/* From the states in the first sample's rows, to those in the last's. */
static void run_window(Dense *dense, const Piece *piece, int index, int windows, bool sampled, double *cost) {
    DenseWindow *window = &dense->window;
    const int n = dense->shooting->ode.states, stride = sampled ? 1 : WINDOW_SAMPLES - 1;
    for (int k = 0; k < window->lanes; k++)
        window->length[k] = piece->durations[window->first + k] / windows;
    for (int s = 0; s < WINDOW_SAMPLES; s += stride) {
        const bool last = s + stride >= WINDOW_SAMPLES;
        const double gap = last ? 0 : WINDOW_FRACTIONS[s + stride] - WINDOW_FRACTIONS[s];
        for (int k = 0; k < window->lanes; k++) {
            dense->own[s][n + 1][k] =
                piece->times[window->first + k] + (index + WINDOW_FRACTIONS[s]) * window->length[k];
            dense->own[s][n + 2][k] = gap * window->length[k];
        }
        if (last)
            break;
        dense_advance(dense, window->samples[s], dense->own[s + stride], window->count);
        for (int k = 0; k < window->count; k++)
            cost[k] += dense->own[s + stride][n][k];
    }
}

static void copy_states(const Dense *dense, Rows from, int from_lane, Rows to, int to_lane, int count) {
    for (int i = 0; i < dense->shooting->ode.states; i++)
        memcpy(to[i] + to_lane, from[i] + from_lane, (size_t)count * sizeof(double));
}

/* Their steps are never the planner's. Under an implicit plan Radau is made at once, so that estimates of
 * memory see it. */
static void prepare_steppers(Arena *arena, Dense *dense, const double *scales, int intervals) {
    const Shooting *shooting = dense->shooting;
    const int substeps = shooting->substeps, least = intervals > 1 ? 1 : 1 + min_int(substeps, 64);
    dense->arena = arena;
    dense->radau = (Stepper){0};
    dense->stiff = false;
    dense->control = (ErrorControl){dense->tolerance, scales, least, .most_steps = 1000 + 30 * substeps};
    *dense->fine.control = dense->control;
    if (shooting->integrator->implicit && !shooting->ode.discrete) {
        dense->fine.control->most_steps = least + max_int(EXPLICIT_STEPS / intervals, LEAST_EXPLICIT_STEPS);
        dense->control.most_steps *= 10;
        create_radau(dense);
    }
}

/* A junction has no length, so its jump is from the node itself. */
static void add_jumps(Arena *arena, const Shooting *shooting, const double *w, Rows ends) {
    const Program *program = shooting->program;
    Rows jumps = rows_create(arena, shooting->jump->outputs, program->stride);
    kernel_run(shooting->jump->evaluate, shooting_inputs(arena, shooting, w, 0), jumps, program->stride);
    for (int i = 0; i < shooting->scenario->system->spec.state_count; i++)
        for (int k = 0; k < program->stages; k++)
            ends[i][k] += jumps[i][k];
}

void dense_run(Arena *arena, Dense *dense, const double *w, const double *scales, bool sampled,
               const DenseVisitor *visitors, int count, Rows ends) {
    const Shooting *shooting = dense->shooting;
    const int n = shooting->ode.states, steps = shooting->program->stages, substeps = shooting->substeps;
    const bool implicit = shooting->integrator->implicit;
    sampled &= !shooting->ode.discrete;
    const int windows = sampled ? clamp_to_int(ceil((double)substeps / SUBSTEPS_PER_WINDOW),
                                               implicit ? IMPLICIT_WINDOWS : 1, MOST_WINDOWS)
                                : 1;
    prepare_steppers(arena, dense, scales, sampled ? windows * (WINDOW_SAMPLES - 1) : 1);
    DenseWindow *window = &dense->window;
    Rows start = dense->own[0], end = dense->own[WINDOW_SAMPLES - 1];
    for (window->first = 0; window->first < steps; window->first += TILE) {
        window->count = min_int(TILE, steps - window->first);
        window->lanes = round_up(window->count, LANE_BLOCK);
        for (int i = 0; i < n; i++)
            memcpy(end[i], program_row(shooting->program, w, i) + window->first,
                   (size_t)window->lanes * sizeof(double));
        for (int part = 0, parts = shooting->piece_count * windows; part < parts; part++) {
            const Piece *piece = &shooting->pieces[part / windows];
            copy_states(dense, end, 0, start, 0, window->lanes);
            point_at_piece(dense, w, piece, sampled);
            run_window(dense, piece, part % windows, windows, sampled, ends[n] + window->first);
            window->inner[0] = part % windows > 0;
            window->inner[1] = part % windows + 1 < windows;
            window->begins = part == 0;
            window->ends = part + 1 == parts;
            for (int i = 0; i < count; i++)
                visitors[i].visit(visitors[i].context, window);
        }
        copy_states(dense, end, 0, ends, window->first, window->count);
    }
    if (shooting->jump)
        add_jumps(arena, shooting, w, ends);
}
