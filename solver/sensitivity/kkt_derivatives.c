/* direction * conditions is the Lagrangian's rate of change along the direction, and its gradient is what a
 * Pullback of order 2 gives for each term. A tile of nodes is recorded once, and then serves any number of
 * directions. */
#include "sensitivity/kkt_derivatives.h"

#include <assert.h>
#include <cblas.h>

#include "base/numbers.h"
#include "expr/pullback.h"
#include "network/network_weights.h"
#include "transcribe/builder.h"

typedef struct {
    const Pullback *pullback; /* NULL if the program has no such term */
    MapShape shape;
    int lanes;
    double *in_weights; /* a gradient per lane */
} KktTerm;

struct KktDerivatives {
    const Program *program;
    const Monitor *monitor;
    int variables; /* of a node */
    int first_setting, first_weight, unknowns;
    KktTerm terms[TERM_COUNT];
};

KktDerivatives *kkt_create(Arena *arena, const Shooting *shooting, Unknowns unknowns) {
    const Scenario *scenario = shooting->scenario;
    const Program *program = shooting->program;
    const int n = scenario->system->spec.state_count, first_weight = n + unknowns.setting_count;
    const int weights = unknowns.weights ? network_weight_count(model_network(scenario->model)) : 0;
    KktDerivatives *kkt = NEW(arena, KktDerivatives, 1);
    *kkt = (KktDerivatives){.program = program,
                            .monitor = shooting->monitor,
                            .variables = program->states + program->controls,
                            .first_setting = n,
                            .first_weight = first_weight,
                            .unknowns = first_weight + weights};
    const Term *terms =
        builder_with_variable_settings(arena, shooting, unknowns.settings, unknowns.setting_count)
            ->program->terms;
    for (int t = 0; t < TERM_COUNT; t++) {
        if (!terms[t].map)
            continue;
        const int lanes =
            t == TERM_END ? LANE_BLOCK : tile_width(program->stride, weights ? PER_LANE_TILE : TILE);
        const PullbackOptions options = {lanes, weights ? WEIGHTS_PER_LANE : WEIGHTS_FIXED, 1,
                                         kkt->variables};
        const Pullback *pullback = pullback_create(arena, terms[t].map, options);
        assert(t != TERM_STEP || pullback->weight_count == weights);
        kkt->terms[t] = (KktTerm){pullback, terms[t].map->shape, lanes,
                                  NEW(arena, double, ((size_t)lanes * pullback->weight_count))};
    }
    return kkt;
}

int kkt_unknown_count(const KktDerivatives *kkt) {
    return kkt->unknowns;
}

/* Some nodes of a term. */
typedef struct {
    int t;
    const Term *term;
    const KktTerm *own;
    int first, count; /* among the term's */
    int lanes;
} NodeTile;

/* Starts from a zeroed tile. It ends early when the monitor says to stop. */
static bool next_tile(const KktDerivatives *kkt, NodeTile *tile) {
    if (monitor_stopped(kkt->monitor))
        return false;
    for (tile->first += tile->count; tile->t < TERM_COUNT; tile->t++, tile->first = 0) {
        tile->term = &kkt->program->terms[tile->t];
        tile->own = &kkt->terms[tile->t];
        tile->count = min_int(tile->own->lanes, tile->term->nodes - tile->first);
        tile->lanes = round_up(tile->count, LANE_BLOCK);
        if (tile->count > 0)
            return true;
    }
    return false;
}

static void take(NodeTile tile, const double *from, double *to) {
    row_copy(to, from + tile.first, tile.count);
    row_pad(to, tile.count);
}

/* The term's last output is its cost, which has no multiplier of its own. */
static void take_point(const KktDerivatives *kkt, NodeTile tile, PrimalDual from, double of_cost,
                       Rows variables, Rows multipliers) {
    for (int i = 0; i < kkt->variables; i++)
        take(tile, program_row(kkt->program, from.w, i) + tile.term->first_node, variables[i]);
    for (int i = 0; i < tile.term->constraints; i++)
        take(tile, from.multipliers + term_row(tile.term, i), multipliers[i]);
    row_fill(multipliers[tile.term->constraints], tile.lanes, of_cost);
}

static void record(const KktDerivatives *kkt, NodeTile tile, PrimalDual point) {
    const Pullback *pullback = tile.own->pullback;
    const MapShape shape = tile.own->shape;
    take_point(kkt, tile, point, 1, pullback->inputs, pullback->multipliers);
    for (int i = kkt->variables; i < shape.variables; i++)
        row_fill(pullback->inputs[i], tile.lanes, 0); /* added to a setting */
    for (int i = shape.variables; i < shape.inputs; i++)
        take(tile, kkt->program->data[i - shape.variables] + tile.term->first_node, pullback->inputs[i]);
    pullback_record(pullback, tile.lanes);
}

/* An unknown's derivatives at the first so many nodes of a tile. */
typedef struct {
    const double *values;
    int count, stride;
} NodeDerivatives;

/* Follows the direction that has been set, and returns how many unknowns have a part in the term. */
static int follow(const KktDerivatives *kkt, NodeTile tile) {
    const Pullback *pullback = tile.own->pullback;
    pullback_run(pullback);
    pullback_weights(pullback, tile.own->in_weights, (size_t)pullback->weight_count);
    return kkt->first_weight + pullback->weight_count;
}

static NodeDerivatives found(const KktDerivatives *kkt, NodeTile tile, int unknown) {
    const Pullback *pullback = tile.own->pullback;
    if (unknown < kkt->first_setting) /* the start is the state of the first node alone */
        return (NodeDerivatives){pullback->gradient[unknown], tile.term->first_node + tile.first == 0, 1};
    if (unknown < kkt->first_weight)
        return (NodeDerivatives){pullback->gradient[kkt->variables + unknown - kkt->first_setting],
                                 tile.count, 1};
    return (NodeDerivatives){tile.own->in_weights + unknown - kkt->first_weight, tile.count,
                             pullback->weight_count};
}

void kkt_pull_back(const KktDerivatives *kkt, PrimalDual point, PrimalDual direction, double *gradient) {
    for (NodeTile tile = {0}; next_tile(kkt, &tile);) {
        record(kkt, tile, point);
        take_point(kkt, tile, direction, 0, tile.own->pullback->direction, tile.own->pullback->adjoints);
        for (int i = 0, count = follow(kkt, tile); i < count; i++) {
            const NodeDerivatives part = found(kkt, tile, i);
            double sum = 0;
            for (size_t k = 0; k < (size_t)part.count; k++)
                sum += part.values[k * part.stride];
            gradient[i] += sum;
        }
    }
}

/* The condition is a variable's or, past those, one of the term's constraints. */
static void add_condition(const KktDerivatives *kkt, NodeTile tile, int condition,
                          const PrimalDual *columns) {
    const int constraint = condition - kkt->variables;
    for (int i = 0; i < kkt->variables; i++)
        row_fill(tile.own->pullback->direction[i], tile.lanes, i == condition);
    for (int i = 0; i <= tile.term->constraints; i++)
        row_fill(tile.own->pullback->adjoints[i], tile.lanes, i == constraint);
    const int at = tile.first + (constraint < 0 ? condition * kkt->program->stride + tile.term->first_node
                                                : term_row(tile.term, constraint));
    for (int i = 0, count = follow(kkt, tile); i < count; i++) {
        const NodeDerivatives part = found(kkt, tile, i);
        cblas_daxpy(part.count, 1, part.values, part.stride,
                    (constraint < 0 ? columns[i].w : columns[i].multipliers) + at, 1);
    }
}

PrimalDual *kkt_jacobian(Arena *arena, const KktDerivatives *kkt, PrimalDual point, int variable_count) {
    const int first = point.multipliers ? 0 : kkt->variables;
    if (!point.multipliers)
        point.multipliers = NEW(arena, double, kkt->program->constraint_count);
    PrimalDual *columns = NEW(arena, PrimalDual, kkt->unknowns);
    for (int i = 0; i < kkt->unknowns; i++)
        columns[i] = (PrimalDual){NEW(arena, double, variable_count),
                                  NEW(arena, double, kkt->program->constraint_count)};
    for (NodeTile tile = {0}; next_tile(kkt, &tile);) {
        record(kkt, tile, point);
        for (int i = first; i < kkt->variables + tile.term->constraints && !monitor_stopped(kkt->monitor);
             i++)
            add_condition(kkt, tile, i, columns);
    }
    return columns;
}
