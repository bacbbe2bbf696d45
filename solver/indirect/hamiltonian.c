/* Newton's method in every lane: the quadratic model is minimised within the bounds one control at a time,
 * and the move is halved until H has fallen. */
#include "indirect/hamiltonian.h"

#include "base/numbers.h"

/* These only bound the work: the callers iterate, so a rough minimum will do. */
enum { NEWTON_STEPS = 8, MOST_HALVINGS = 12, COUPLED_PASSES = 8 };
static const double REACH = 2;      /* of one step, in scales, where no bound stops it */
static const double SETTLED = 1e-3; /* a step this much shorter than the first ends the search */

struct Hamiltonian {
    const Program *program;
    const Map *map;
    int lanes, width;
    bool at_nodes;
    double proximal;
    double **inputs, **outputs;
    Rows controls, weights;
    Rows start, base, move, linear_term, slopes, curvatures; /* per control */
    double *before, *after;                                  /* what is minimised, around a step */
};

Hamiltonian *hamiltonian_create(Arena *arena, const Shooting *shooting, const Map *map,
                                HamiltonianPoints points) {
    const Program *program = shooting->program;
    const int n = program->states, m = program->controls, width = round_up(points.lanes, LANE_BLOCK);
    double **inputs = NEW(arena, double *, map_derivative_inputs(map)),
           **weights = inputs + map->shape.inputs;
    for (int i = 0; i < map->shape.inputs; i++)
        inputs[i] = points.inputs[i];
    for (int i = 0; i < n; i++)
        weights[i] = points.costates[i];
    row_fill(weights[n] = RESERVE(arena, double, width), width, 1);
    Hamiltonian *hamiltonian = NEW(arena, Hamiltonian, 1);
    *hamiltonian = (Hamiltonian){.program = program,
                                 .map = map,
                                 .lanes = points.lanes,
                                 .width = width,
                                 .at_nodes = points.at_nodes,
                                 .inputs = inputs,
                                 .outputs = rows_create(arena, map_derivative_outputs(map), width),
                                 .controls = inputs + n,
                                 .weights = weights,
                                 .start = rows_create(arena, m, width),
                                 .base = rows_create(arena, m, width),
                                 .move = rows_create(arena, m, width),
                                 .linear_term = rows_create(arena, m, width),
                                 .slopes = rows_create(arena, m, width),
                                 .curvatures = rows_create(arena, m, width),
                                 .before = NEW(arena, double, width),
                                 .after = NEW(arena, double, width)};
    return hamiltonian;
}

static double scale_of(const Hamiltonian *h, int control) {
    return *program_row(h->program, h->program->scale, h->program->states + control);
}

static double proximal_weight(const Hamiltonian *h, int control) {
    return h->proximal / square(scale_of(h, control));
}

Rows hamiltonian_slopes(Hamiltonian *h) {
    kernel_run(h->map->differentiate, h->inputs, h->outputs, h->width);
    for (int i = 0; i < h->program->controls; i++)
        row_copy(h->slopes[i], h->linear_term[i], h->lanes);
    for (int i = 0; i < h->map->jacobian.count; i++) {
        const Entry entry = h->map->jacobian.items[i];
        const int control = entry.column - h->program->states;
        for (int k = 0; control >= 0 && k < h->lanes; k++)
            h->slopes[control][k] += h->weights[entry.row][k] * h->outputs[h->map->outputs + i][k];
    }
    return h->slopes;
}

/* From the latest outputs. */
static void measure(const Hamiltonian *h, double *values) {
    row_fill(values, h->lanes, 0);
    for (int i = 0; i < h->map->outputs; i++)
        for (int k = 0; k < h->lanes; k++)
            values[k] += h->weights[i][k] * h->outputs[i][k];
    for (int i = 0; i < h->program->controls; i++)
        for (int k = 0; k < h->lanes; k++) {
            const double moved = h->controls[i][k] - h->start[i][k];
            values[k] += moved * (h->linear_term[i][k] + proximal_weight(h, i) / 2 * moved);
        }
}

/* Sets one control's move, given the others'. Returns whether those matter to it. */
static bool move_control(const Hamiltonian *h, int control) {
    const int variable = h->program->states + control;
    double *slope = h->after, *curvature = h->curvatures[control];
    for (int k = 0; k < h->lanes; k++)
        slope[k] = h->slopes[control][k] +
                   proximal_weight(h, control) * (h->base[control][k] - h->start[control][k]);
    row_fill(curvature, h->lanes, proximal_weight(h, control));

    bool coupled = false;
    for (int i = 0; i < h->map->hessian.count; i++) {
        const Entry entry = h->map->hessian.items[i];
        if (entry.column < h->program->states || (entry.row != variable && entry.column != variable))
            continue;
        const double *values = h->outputs[h->map->outputs + h->map->jacobian.count + i];
        const int other = entry.row + entry.column - variable - h->program->states;
        coupled |= other != control;
        for (int k = 0; k < h->lanes; k++)
            if (other == control)
                curvature[k] += greater(values[k], 0);
            else
                slope[k] += values[k] * h->move[other][k];
    }

    const double *lower = program_row(h->program, h->program->lower, variable),
                 *upper = program_row(h->program, h->program->upper, variable);
    const double free_reach = REACH * scale_of(h, control);
    for (int k = 0; k < h->lanes; k++) {
        const int node = h->at_nodes ? k : 0;
        const double min = lower[node], max = upper[node],
                     reach = isfinite(max - min) ? max - min : free_reach;
        const double u = h->base[control][k], most = greater(reach, fabs(u));
        h->move[control][k] =
            clamp(u + clamp(given_or(-slope[k] / curvature[k], 0), -most, most), min, max) - u;
    }
    return coupled;
}

/* Returns the longest move, in scales. */
static double choose_moves(const Hamiltonian *h) {
    const int m = h->program->controls;
    for (int i = 0; i < m; i++) {
        row_copy(h->base[i], h->controls[i], h->lanes);
        row_fill(h->move[i], h->lanes, 0);
    }
    bool coupled = true;
    for (int pass = 0; coupled && pass < COUPLED_PASSES; pass++) {
        coupled = false;
        for (int i = 0; i < m; i++)
            coupled |= move_control(h, i);
    }
    double longest = 0;
    for (int i = 0; i < m; i++)
        for (int k = 0; k < h->lanes; k++)
            longest = greater(fabs(h->move[i][k]) / scale_of(h, i), longest);
    return longest;
}

static void take_moves(const Hamiltonian *h) {
    bool worse = true;
    for (int halvings = 0; worse && halvings <= MOST_HALVINGS; halvings++) {
        for (int i = 0; i < h->program->controls; i++)
            for (int k = 0; k < h->lanes; k++)
                h->controls[i][k] = h->base[i][k] + h->move[i][k];
        kernel_run(h->map->evaluate, h->inputs, h->outputs, h->width);
        measure(h, h->after);
        worse = false;
        for (int k = 0; k < h->lanes; k++) {
            if (h->after[k] <= h->before[k] + 1e-12 * fabs(h->before[k]))
                continue;
            worse = true;
            for (int i = 0; i < h->program->controls; i++)
                h->move[i][k] *= halvings + 1 < MOST_HALVINGS ? 0.5 : 0;
        }
    }
}

void hamiltonian_minimize(Hamiltonian *h, double proximal, Rows slopes) {
    h->proximal = proximal;
    for (int i = 0; i < h->program->controls; i++) {
        row_copy(h->start[i], h->controls[i], h->lanes);
        row_fill(h->linear_term[i], h->lanes, 0);
    }
    hamiltonian_slopes(h);
    for (int i = 0; slopes && i < h->program->controls; i++)
        for (int k = 0; k < h->lanes; k++) {
            h->linear_term[i][k] = slopes[i][k] - h->slopes[i][k];
            h->slopes[i][k] = slopes[i][k];
        }

    double first = 0;
    for (int step = 0; step < NEWTON_STEPS; step++) {
        measure(h, h->before);
        const double length = choose_moves(h);
        first = greater(first, length);
        if (length <= SETTLED * first)
            return;
        take_moves(h);
        hamiltonian_slopes(h);
    }
}
