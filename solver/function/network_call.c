#include "function/network_call.h"

#include "base/capacity.h"
#include "network/network_map.h"
#include "network/network_weights.h"
#include "table/call.h"

typedef struct {
    Routine routine;
    const Network *network;
} NetworkRoutine;

static void lower(const Routine *routine, Arena *arena, TapeBuilder *builder, const Value *arguments,
                  Value *results, Kernel *kernel) {
    (void)kernel;
    const int n = routine->arguments, order = partials_order(routine, results),
              count = lookup_results(n, order);
    const Map *map = network_map(arena, ((const NetworkRoutine *)routine)->network, n, order);
    Value inputs[MAX_FUNCTION_ARGUMENTS + 1];
    for (int i = 0; i <= n; i++)
        inputs[i] = i < n ? arguments[i] : VALUE_ONE; /* the last is the output's weight in the Hessian */
    const Value first =
        tape_call(builder, order > 0 ? map->differentiate : map->evaluate, inputs, n + (order == 2), count);
    for (int i = 0; i < count; i++)
        results[i] = first + i;
}

static void pull_back(const Routine *routine, Graph *graph, Node call, const Node *arguments,
                      const Node *weights, Node *adjoints) {
    (void)arguments;
    partials_pull_back(routine, graph, call, weights, false, adjoints);
}

const Routine *network_routine(Arena *arena, const Network *network) {
    const int n = network_width(network);
    const NetworkRoutine own = {{.arguments = n,
                                 .results = lookup_results(n, 2),
                                 .work = network_weight_count(network) / 100,
                                 .failure = "a learned function overflows",
                                 .lower = lower,
                                 .pull_back = pull_back},
                                network};
    return &COPY(arena, NetworkRoutine, &own, 1)->routine;
}
