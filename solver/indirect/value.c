/* The residual needs N's derivative along the motion only. A central difference in that direction makes it
 * linear in two values of N, so fitting needs no second derivatives of the network. */
#include "indirect/value.h"

#include "base/numbers.h"
#include "network/network_map.h"

/* The most that any input moves, as a fraction of the box. The error is of the order of its square. */
static const double DIFFERENCE = 1e-4;

struct ValueNetwork {
    const Shooting *shooting;
    Samples samples;
    int n;
    Network network;
    const Map *slopes; /* of the network, in the states */
    Rows end_slopes, costates, rates, outputs;
    Equations equations;
    double *targets;
    Regression *regression;
    Hamiltonian *hamiltonian;
};

Samples samples_create(Arena *arena, const Shooting *shooting, const Interval *box, int count,
                       Random *random) {
    const int n = shooting->ode.states, clock = shooting->ode.clock, rows = shooting->ode.field->shape.inputs;
    double **inputs = rows_create(arena, rows, count), **seen = NEW(arena, double *, n + 1);
    for (int i = 0; i <= n; i++) {
        seen[i] = inputs[i < n ? i : clock];
        for (int k = 0; k < count; k++)
            seen[i][k] = random_uniform(random, box[i].min, box[i].max);
    }
    for (int i = clock + 1; i < rows; i++)
        for (int k = 0; k < count; k++) {
            const int step = shooting_step_at(shooting, inputs[clock][k]);
            inputs[i][k] =
                shooting->data
                    .items[shooting_piece_at(shooting, step, inputs[clock][k])->data[i - clock]][step];
        }
    return (Samples){count, inputs, seen};
}

/* The terminal cost's slope in each state, at the samples' states. */
static Rows find_end_slopes(Arena *arena, const Shooting *shooting, Samples samples) {
    const Program *program = shooting->program;
    const Map *end = program->terms[TERM_END].map;
    double **slopes = rows_create(arena, program->states, samples.count);
    if (!end)
        return slopes;
    double **inputs = rows_create(arena, map_derivative_inputs(end), samples.count),
           **outputs = rows_create(arena, map_derivative_outputs(end), samples.count);
    for (int i = 0; i < program->states; i++)
        inputs[i] = samples.inputs[i];
    for (int i = end->shape.variables; i < end->shape.inputs; i++)
        row_fill(inputs[i], samples.count, shooting->data.items[i - end->shape.variables][program->stages]);
    kernel_run(end->differentiate, inputs, outputs, samples.count);
    for (int i = 0; i < end->jacobian.count; i++)
        if (end->jacobian.items[i].row == end->outputs - 1)
            slopes[end->jacobian.items[i].column] = outputs[end->outputs + i];
    return slopes;
}

static double time_left(const ValueNetwork *value, int k) {
    return value->shooting->scenario->horizon.min - value->samples.seen[value->n][k];
}

/* -N + (T - t) dN/dt along the motion = -running cost - the terminal cost's rate. A point where the system
 * is undefined has an empty equation. Returns the sum of the squares of those two terms. */
static double pose_equation(const ValueNetwork *value, int k) {
    const int n = value->n;
    const double *scales = value->network.input_scale;
    double end_rate = 0, speed = 1 / scales[n];
    for (int i = 0; i < n; i++) {
        end_rate += value->end_slopes[i][k] * value->rates[i][k];
        speed = greater(speed, fabs(value->rates[i][k]) / scales[i]);
    }
    const double cost = value->rates[n][k];
    const bool defined = isfinite(cost + end_rate);
    value->targets[k] = defined ? -cost - end_rate : 0;
    for (int part = 0; part < 2; part++) {
        const double shift = (part ? DIFFERENCE : -DIFFERENCE) / speed;
        value->equations.factors[part][k] = defined ? (time_left(value, k) / shift - 1) / 2 : 0;
        for (int i = 0; i <= n; i++)
            value->equations.inputs[part][i][k] =
                value->samples.seen[i][k] + (defined ? shift * (i < n ? value->rates[i][k] : 1) : 0);
    }
    return defined ? square(cost) + square(end_rate) : 0;
}

/* Returns the root mean square of their known terms. */
static double pose_equations(const ValueNetwork *value) {
    const int count = value->samples.count;
    kernel_run(value->shooting->ode.field->evaluate, value->samples.inputs, value->rates, count);
    double squares = 0;
    for (int k = 0; k < count; k++)
        squares += pose_equation(value, k);
    return sqrt(squares / count);
}

ValueNetwork *value_create(Arena *arena, const Shooting *shooting, Samples samples, const Interval *box,
                           int width, Random *random) {
    const int n = shooting->ode.states, count = samples.count;
    ValueNetwork *value = NEW(arena, ValueNetwork, 1);
    *value = (ValueNetwork){.shooting = shooting,
                            .samples = samples,
                            .n = n,
                            .network = perceptron_over(arena, box, n + 1, 0, 1),
                            .end_slopes = find_end_slopes(arena, shooting, samples),
                            .costates = rows_create(arena, n, count),
                            .rates = rows_create(arena, n + 1, count),
                            .outputs = rows_create(arena, n + 1, count),
                            .targets = NEW(arena, double, count)};
    value->equations = (Equations){count,
                                   2,
                                   {rows_create(arena, n + 1, count), rows_create(arena, n + 1, count)},
                                   rows_create(arena, 2, count),
                                   value->targets,
                                   {-INFINITY, INFINITY}};
    perceptron_add_layers(arena, &value->network, width, random);
    const double usual = pose_equations(value);
    *value->network.output_scale = usual > 0 ? usual : 1;
    value->slopes = network_map(arena, &value->network, n, 1);
    value->regression = regression_create(arena, &value->network, value->equations, shooting->monitor);
    value->hamiltonian =
        hamiltonian_create(arena, shooting, shooting->ode.field,
                           (HamiltonianPoints){samples.inputs, value->costates, count, .at_nodes = false});
    return value;
}

double value_improve(ValueNetwork *value, int steps) {
    const double usual = pose_equations(value), error = regression_improve(value->regression, steps);
    return error == 0 ? 0 : error * *value->network.output_scale / usual;
}

void value_choose_controls(ValueNetwork *value, double proximal) {
    kernel_run(value->slopes->differentiate, value->samples.seen, value->outputs, value->samples.count);
    for (int i = 0; i < value->n; i++)
        for (int k = 0; k < value->samples.count; k++)
            value->costates[i][k] = value->end_slopes[i][k] + time_left(value, k) * value->outputs[1 + i][k];
    hamiltonian_minimize(value->hamiltonian, proximal * *value->network.output_scale, NULL);
}
