#include "noise/constant_states.h"

#include "base/numbers.h"

/* Of the filter's prior, over the values' size: so wide that one which is near 0 by chance keeps its error.
 */
static const double PRIOR_DEVIATION = 30;

static int first_constant(const Linearized *model) {
    return model->flow->states - records_constant_states(model->flow->records);
}

/* Of the stretch that opens at a node. */
static size_t last_node(const Linearized *model, size_t node) {
    while ((int)node + 1 < model->intervals.count && !linearized_opens(model, (int)node + 1))
        node++;
    return node;
}

void constants_adopt(const Linearized *model, const double *path) {
    const size_t n = (size_t)model->flow->states, first = (size_t)first_constant(model);
    for (size_t node = 0; first < n && (int)node < model->intervals.count; node = last_node(model, node) + 1)
        row_copy(model->origins + node * n + first, path + last_node(model, node) * n + first, n - first);
}

double constants_approach(const Linearized *model, const double *scales, double share, double *path) {
    const size_t n = (size_t)model->flow->states, first = (size_t)first_constant(model);
    const Variable *states = model->flow->records->system->spec.states;
    double most = 0;
    for (size_t node = 0; first < n && (int)node < model->intervals.count;
         node = last_node(model, node) + 1) {
        const double *from = model->origins + node * n;
        double *to = path + last_node(model, node) * n;
        for (size_t i = first; i < n; i++) {
            to[i] = clamp(from[i] + share * (to[i] - from[i]), states[i].min, states[i].max);
            most = greater(fabs(to[i] - from[i]) / scales[i], most);
        }
    }
    return most;
}

void constants_spread(const Linearized *model, double *path) {
    const size_t n = (size_t)model->flow->states, first = (size_t)first_constant(model);
    for (int node = model->intervals.count - 1; first < n && node > 0; node--)
        if (!linearized_opens(model, node))
            row_copy(path + (node - 1) * n + first, path + node * n + first, n - first);
}

const double *constants_scales(Arena *arena, const Linearized *model, const double *scales) {
    const size_t n = (size_t)model->flow->states;
    double *own = COPY(arena, double, scales, n);
    for (size_t i = (size_t)first_constant(model); i < n; i++) {
        double squares = 0;
        int count = 0;
        for (size_t node = 0; (int)node < model->intervals.count; node = last_node(model, node) + 1, count++)
            squares += square(model->origins[node * n + i]);
        own[i] = squares > 0 ? PRIOR_DEVIATION * sqrt(squares / count) : own[i];
    }
    return own;
}
