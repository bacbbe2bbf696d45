/* The map is flattened into one composition, whose passes become a split tape: the first part records, and
 * the second pulls back. */
#include "expr/pullback.h"

#include <assert.h>

#include "base/numbers.h"
#include "expr/chain_rule.h"
#include "expr/compose.h"

/* The calls that share some weights. */
typedef struct {
    MapWeights weights;
    LIST(int) links;
    WeightedCall *calls;
    void *context; /* of the weights' rules */
} WeightGroup;

typedef struct PullbackWork {
    PullbackOptions options;
    LIST(WeightGroup) groups;
    SplitTape tape;
    int tape_inputs, record, lanes;
    bool recorded; /* since the weights' gradient was last taken */
    double **rows; /* the tape's inputs and outputs, in the selected record */
    double *records;
} PullbackWork;

/* Calls a map, or if it is a composition, its parts. */
static void flatten(Composer *flat, const Map *map, const Wire *arguments, Wire *results) {
    const Composer *inner = map->composition;
    if (!inner) {
        const Wire first = composer_call(flat, map, arguments);
        for (int i = 0; i < map->outputs; i++)
            results[i] = first + i;
        return;
    }
    Wire *wires = RESERVE(flat->arena, Wire, inner->varies.count);
    for (int i = 0; i < map->shape.inputs; i++)
        wires[i] = arguments[i];
    for (int l = 0; l < inner->links.count; l++) {
        const Link *link = &inner->links.items[l];
        if (link->map) {
            Wire *passed = RESERVE(flat->arena, Wire, link->map->shape.inputs);
            for (int i = 0; i < link->map->shape.inputs; i++)
                passed[i] = wires[link->arguments[i]];
            flatten(flat, link->map, passed, wires + link->result);
        } else if (link->term_count > 0) {
            WeightedWire *terms = RESERVE(flat->arena, WeightedWire, link->term_count);
            for (int i = 0; i < link->term_count; i++)
                terms[i] = (WeightedWire){wires[link->terms[i].coefficient], wires[link->terms[i].wire]};
            wires[link->result] = composer_sum(flat, terms, link->term_count);
        } else {
            wires[link->result] = composer_constant(flat, link->constant);
        }
    }
    for (int i = 0; i < map->outputs; i++)
        results[i] = wires[inner->outputs[i]];
}

static void group_calls(PullbackWork *work, const Composer *flat) {
    for (int i = 0; i < flat->links.count; i++) {
        const Map *map = flat->links.items[i].map;
        if (!map || !map->weights.rules)
            continue;
        int g = 0;
        while (g < work->groups.count && work->groups.items[g].weights.owner != map->weights.owner)
            g++;
        if (g == work->groups.count)
            *PUSH(flat->arena, work->groups) = (WeightGroup){.weights = map->weights};
        *PUSH(flat->arena, work->groups.items[g].links) = i;
    }
}

/* What runs in place of one call, with WEIGHTS_SUMMED. */
typedef struct {
    Map map;
    Kernel backward;
    const PullbackWork *work;
    const WeightGroup *group;
    int call;
} StandIn;

static int slot_of(const StandIn *stand_in) {
    return stand_in->work->record * stand_in->group->links.count + stand_in->call;
}

static void run_forward(void *context, Rows inputs, Rows outputs, int lanes) {
    const WeightGroup *group = ((const StandIn *)context)->group;
    assert(lanes == ((const StandIn *)context)->work->options.lanes);
    (void)lanes;
    group->weights.rules->forward(group->context, slot_of(context), inputs, outputs);
}

static void run_backward(void *context, Rows inputs, Rows outputs, int lanes) {
    const WeightGroup *group = ((const StandIn *)context)->group;
    (void)lanes;
    group->weights.rules->backward(group->context, slot_of(context), inputs, outputs);
}

static void open_group(const PullbackWork *work, WeightGroup *group, const Composer *flat) {
    const MapWeights weights = group->weights;
    const int calls = group->links.count;
    if (work->options.weights == WEIGHTS_PER_LANE) {
        group->context = weights.rules->open_per_lane(flat->arena, weights.owner, flat->shape.order, calls,
                                                      work->options.lanes);
        group->calls = NEW(flat->arena, WeightedCall, calls);
        return;
    }
    group->context = weights.rules->open_summed(flat->arena, weights.owner, calls * work->options.records,
                                                work->options.lanes);
    for (int i = 0; i < calls; i++) {
        Link *link = &flat->links.items[group->links.items[i]];
        StandIn *in = NEW(flat->arena, StandIn, 1);
        const Map map = {
            .shape = link->map->shape, .outputs = link->map->outputs, .differentiate = {run_forward, in}};
        *in = (StandIn){map, {run_backward, in}, work, group, i};
        link->map = &in->map;
        link->backward = &in->backward;
    }
}

/* The tape's outputs so far, and the tables that must point at their rows once there are some. */
typedef struct {
    Rows *table;
    int first;
} TableStart;

typedef struct {
    Chain chain;
    Values outputs;
    LIST(TableStart) tables;
} PullbackDraft;

/* Makes outputs of values[wires[i]], or with no wires, of values[i]. The table may be NULL. */
static void expose(PullbackDraft *draft, Rows *table, const Value *values, const Wire *wires, int count) {
    Arena *arena = draft->chain.composer->arena;
    if (table)
        *PUSH(arena, draft->tables) = (TableStart){table, draft->outputs.count};
    for (int i = 0; i < count; i++)
        *PUSH(arena, draft->outputs) = tape_copy(draft->chain.builder, values[wires ? wires[i] : i]);
}

/* Exposes what a pass found at the calls with weights: per wire, `at_inputs` and `adjoints`, either of which
 * may be NULL. A stand-in exposes only a result, so that the tape keeps it for the sake of its sum. */
static void expose_calls(PullbackDraft *draft, const PullbackWork *work, const Value *at_inputs,
                         const Value *adjoints, bool tangent) {
    for (int g = 0; g < work->groups.count; g++)
        for (int i = 0; i < work->groups.items[g].links.count; i++) {
            const WeightGroup *group = &work->groups.items[g];
            const Link *link = &draft->chain.composer->links.items[group->links.items[i]];
            if (link->backward) {
                expose(draft, NULL, draft->chain.calls, &group->links.items[i], 1);
                continue;
            }
            WeightedCall *call = &group->calls[i];
            if (at_inputs)
                expose(draft, tangent ? &call->input_tangents : &call->inputs, at_inputs, link->arguments,
                       link->map->shape.inputs);
            if (adjoints)
                expose(draft, tangent ? &call->adjoint_tangents : &call->adjoints, adjoints + link->result,
                       NULL, link->map->outputs);
        }
}

/* The tape's inputs are the map's, any multipliers, the adjoints and the direction. */
static void compile(Pullback *pullback, const Map *map, const Composer *flat) {
    PullbackWork *work = pullback->work;
    const bool second = map->shape.order == 2;
    const int adjoints = map_derivative_inputs(map), direction = adjoints + map->outputs;
    work->tape_inputs = direction + work->options.directed;
    PullbackDraft draft = {.chain = chain_begin(flat, work->tape_inputs, second)};
    Chain *chain = &draft.chain;
    chain_values(chain, !second);
    expose(&draft, &pullback->outputs, chain->values, flat->outputs, map->outputs);
    expose_calls(&draft, work, chain->values,
                 second ? chain_adjoints(chain, tape_input(map->shape.inputs), map->outputs) : NULL, false);
    for (int i = 0; i < map->shape.variables; i++)
        chain->terms[i] = NULL; /* the gradient of y'f itself is not wanted */

    tape_split(chain->builder);
    if (second) {
        for (int i = 0; i < work->options.directed; i++)
            chain->tangents[i] = tape_input(direction + i);
        chain_tangents(chain, NULL);
        chain_seed_curvature(chain);
    }
    expose_calls(&draft, work, second ? chain->tangents : NULL,
                 chain_adjoints(chain, tape_input(adjoints), map->outputs), second);
    const int gradient = work->tape_inputs + draft.outputs.count;
    for (int i = 0; i < map->shape.variables; i++)
        *PUSH(flat->arena, draft.outputs) = chain_take_adjoint(chain, i);
    work->tape = tape_finish_split(chain->builder, draft.outputs.items, draft.outputs.count,
                                   min_int(TILE, work->options.lanes));

    pullback->inputs = work->rows = NEW(flat->arena, double *, work->tape_inputs + work->tape.outputs);
    pullback->multipliers = work->rows + map->shape.inputs;
    pullback->adjoints = work->rows + adjoints;
    pullback->direction = work->rows + direction;
    pullback->gradient = work->rows + gradient;
    for (int i = 0; i < draft.tables.count; i++)
        *draft.tables.items[i].table = work->rows + work->tape_inputs + draft.tables.items[i].first;
}

static size_t record_size(const PullbackWork *work) {
    return (size_t)(work->tape_inputs + work->tape.outputs) * (size_t)work->options.lanes;
}

Pullback *pullback_create(Arena *arena, const Map *map, PullbackOptions options) {
    assert(map->shape.order == 1 || (map->shape.order == 2 && options.weights != WEIGHTS_SUMMED));
    Composer *flat = composer_create(arena, map->shape);
    Wire *outputs = NEW(arena, Wire, map->outputs);
    flatten(flat, map, composer_inputs(flat), outputs);
    flat->outputs = outputs;

    Pullback *pullback = NEW(arena, Pullback, 1);
    PullbackWork *work = pullback->work = NEW(arena, PullbackWork, 1);
    work->options = options;
    work->options.records = max_int(1, options.records);
    if (options.weights != WEIGHTS_FIXED)
        group_calls(work, flat);
    for (int i = 0; i < work->groups.count; i++) {
        WeightGroup *group = &work->groups.items[i];
        open_group(work, group, flat);
        pullback->weight_count = max_int(pullback->weight_count, group->weights.first + group->weights.count);
    }
    compile(pullback, map, flat);
    work->records = arena_reserve(arena, (size_t)work->options.records, record_size(work) * sizeof(double));
    pullback_select(pullback, 0);
    return pullback;
}

void pullback_select(const Pullback *pullback, int record) {
    PullbackWork *work = pullback->work;
    work->record = record;
    work->recorded = true;
    rows_list(work->rows, work->records + record * record_size(work), work->tape_inputs + work->tape.outputs,
              (size_t)work->options.lanes);
}

void pullback_record(const Pullback *pullback, int lanes) {
    PullbackWork *work = pullback->work;
    work->recorded = true;
    kernel_run(work->tape.first, work->rows, work->rows + work->tape_inputs, work->lanes = lanes);
}

void pullback_run(const Pullback *pullback) {
    const PullbackWork *work = pullback->work;
    kernel_run(work->tape.second, work->rows, work->rows + work->tape_inputs, work->lanes);
}

void pullback_reset(const Pullback *pullback) {
    for (int i = 0; i < pullback->work->groups.count; i++) {
        const WeightGroup *group = &pullback->work->groups.items[i];
        group->weights.rules->reset(group->context);
    }
}

void pullback_weights(const Pullback *pullback, double *gradient, size_t stride) {
    PullbackWork *work = pullback->work;
    for (int i = 0; i < work->groups.count; i++) {
        const WeightGroup *group = &work->groups.items[i];
        double *own = gradient + group->weights.first;
        if (group->calls)
            group->weights.rules->per_lane(group->context, group->calls, work->recorded, work->lanes, own,
                                           stride);
        else
            group->weights.rules->sum(group->context, own);
    }
    work->recorded = false;
}
