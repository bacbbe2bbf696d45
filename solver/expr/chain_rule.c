/* Let V be the tangents of a call's arguments, and J and H the map's own Jacobian and weighted Hessian. Its
 * results then have tangents J V, and its arguments gain J' times its results' adjoints. Weighted by those
 * adjoints, it adds V' H V to the composition's Hessian. The matrices are multiplied out entry by entry,
 * skipping every zero, unless chain_matrices.h is cheaper. */
#include "expr/chain_rule.h"

#include <math.h>

#include "expr/chain_matrices.h"

/* With fewer variables, a row of tangents is at most two vectors long, and a tape is never far behind. */
enum { FEWEST_FOR_MATRICES = 17 };

/* a * b */
typedef struct AdjointTerm {
    Value a, b;
    struct AdjointTerm *next;
} AdjointTerm;

Chain chain_begin(const Composer *composer, int tape_inputs, int directions) {
    Arena *arena = composer->arena;
    const size_t wires = (size_t)composer->varies.count;
    return (Chain){.composer = composer,
                   .builder = tape_begin(arena, tape_inputs, composer->monitor),
                   .directions = directions,
                   .calls = NEW(arena, Value, composer->links.count),
                   .values = NEW(arena, Value, wires),
                   .tangents = NEW(arena, Value, wires * directions),
                   .terms = NEW(arena, AdjointTerm *, wires)};
}

/* `adjoints` are the weights of a Hessian, or NULL. */
static Value emit_call(const Chain *chain, const Link *link, Kernel kernel, const Value *adjoints,
                       int results) {
    const int inputs = link->map->shape.inputs, count = inputs + (adjoints ? link->map->outputs : 0);
    Value *arguments = RESERVE(chain->composer->arena, Value, count);
    for (int i = 0; i < count; i++)
        arguments[i] = i < inputs ? chain->values[link->arguments[i]] : adjoints[i - inputs];
    return tape_call(chain->builder, kernel, arguments, count, results);
}

void chain_values(Chain *chain, bool differentiated) {
    const Composer *composer = chain->composer;
    Value *values = chain->values;
    for (int i = 0; i < composer->shape.inputs; i++)
        values[i] = tape_input(i);
    for (int i = 0; i < composer->links.count; i++) {
        const Link *link = &composer->links.items[i];
        const Map *map = link->map;
        if (!map) {
            tape_add_scaled(chain->builder, link->constant, VALUE_ONE);
            for (const WeightedWire *term = link->terms; term && term < link->terms + link->term_count;
                 term++)
                tape_add_product(chain->builder, 1, values[term->coefficient], values[term->wire]);
            values[link->result] = tape_sum(chain->builder);
            continue;
        }
        if (differentiated && chain->calls[i] == VALUE_ZERO)
            chain->calls[i] = emit_call(chain, link, map->differentiate, NULL, map_derivative_outputs(map));
        const Value first =
            differentiated ? chain->calls[i] : emit_call(chain, link, map->evaluate, NULL, map->outputs);
        for (int j = 0; j < map->outputs; j++)
            values[link->result + j] = first + j;
    }
}

/* An entry's value, given where a call put it. */
static Value entry_value(const Chain *chain, Entry entry, Value computed) {
    return isnan(entry.constant) ? computed : tape_constant(chain->builder, entry.constant);
}

static void add_to_adjoint(const Chain *chain, Wire wire, Value a, Value b) {
    if (a == VALUE_ZERO || !chain->composer->varies.items[wire])
        return;
    AdjointTerm *term = RESERVE(chain->composer->arena, AdjointTerm, 1);
    *term = (AdjointTerm){a, b, chain->terms[wire]};
    chain->terms[wire] = term;
}

Value chain_take_adjoint(const Chain *chain, Wire wire) {
    for (const AdjointTerm *term = chain->terms[wire]; term; term = term->next)
        tape_add_product(chain->builder, 1, term->a, term->b);
    chain->terms[wire] = NULL;
    return tape_sum(chain->builder);
}

static void pull_back_call(const Chain *chain, const Link *link, const Value *adjoints, Value *call) {
    const Map *map = link->map;
    if (link->backward) {
        *call = tape_call(chain->builder, *link->backward, adjoints, map->outputs, map->shape.inputs);
        for (int i = 0; i < map->shape.variables; i++)
            add_to_adjoint(chain, link->arguments[i], *call + i, VALUE_ONE);
    } else if (*call == VALUE_ZERO) {
        *call = emit_call(chain, link, map->differentiate, adjoints, map_derivative_outputs(map));
    }
    for (int i = 0; i < map->jacobian.count; i++) {
        const Entry entry = map->jacobian.items[i];
        add_to_adjoint(chain, link->arguments[entry.column], adjoints[entry.row],
                       entry_value(chain, entry, *call + map->outputs + i));
    }
}

Value *chain_adjoints(const Chain *chain, Value first_seed, int outputs) {
    const Composer *composer = chain->composer;
    Value *adjoints = NEW(composer->arena, Value, composer->varies.count);
    for (int i = 0; i < outputs; i++)
        add_to_adjoint(chain, composer->outputs[i], first_seed + i, VALUE_ONE);
    for (int i = composer->links.count - 1; i >= 0; i--) {
        const Link *link = &composer->links.items[i];
        Value *own = adjoints + link->result;
        for (int j = 0; j < (link->map ? link->map->outputs : 1); j++)
            own[j] = chain_take_adjoint(chain, link->result + j);
        for (int j = 0; j < link->term_count; j++)
            add_to_adjoint(chain, link->terms[j].wire, *own, chain->values[link->terms[j].coefficient]);
        if (link->map)
            pull_back_call(chain, link, own, &chain->calls[i]);
    }
    return adjoints;
}

void chain_seed_curvature(const Chain *chain) {
    for (int i = 0; i < chain->composer->links.count; i++) {
        const Link *link = &chain->composer->links.items[i];
        const Map *map = link->map;
        for (int j = 0; map && j < map->hessian.count; j++) {
            const Entry entry = map->hessian.items[j];
            const Value value =
                entry_value(chain, entry, chain->calls[i] + map->outputs + map->jacobian.count + j);
            const Wire row = link->arguments[entry.row], column = link->arguments[entry.column];
            add_to_adjoint(chain, row, chain->tangents[column], value);
            if (entry.row != entry.column)
                add_to_adjoint(chain, column, chain->tangents[row], value);
        }
    }
}

static Value *tangent_of(const Chain *chain, Wire wire) {
    return chain->tangents + (size_t)wire * (size_t)chain->directions;
}

/* One row of a sparse matrix product: the sum of factors times wires' tangents. */
typedef struct {
    Value factor;
    const Value *tangent;
} TangentTerm;

static void combine_tangents(const Chain *chain, const TangentTerm *factors, int count, Value *result) {
    for (int variable = 0; variable < chain->directions; variable++) {
        bool any = false;
        for (int i = 0; i < count; i++)
            if (factors[i].tangent[variable] != VALUE_ZERO) {
                tape_add_product(chain->builder, 1, factors[i].factor, factors[i].tangent[variable]);
                any = true;
            }
        if (any)
            result[variable] = tape_sum(chain->builder);
    }
}

static void propagate_sum(const Chain *chain, const Link *link) {
    TangentTerm *factors = RESERVE(chain->composer->arena, TangentTerm, link->term_count);
    for (int i = 0; i < link->term_count; i++)
        factors[i] =
            (TangentTerm){chain->values[link->terms[i].coefficient], tangent_of(chain, link->terms[i].wire)};
    combine_tangents(chain, factors, link->term_count, tangent_of(chain, link->result));
}

static void propagate_call(const Chain *chain, const Link *link, Value first_entry) {
    const Pattern *jacobian = &link->map->jacobian;
    TangentTerm *factors = RESERVE(chain->composer->arena, TangentTerm, link->map->shape.variables);
    for (int i = 0; i < jacobian->count;) {
        const int row = jacobian->items[i].row;
        int count = 0;
        for (; i < jacobian->count && jacobian->items[i].row == row; i++)
            factors[count++] = (TangentTerm){entry_value(chain, jacobian->items[i], first_entry + i),
                                             tangent_of(chain, link->arguments[jacobian->items[i].column])};
        combine_tangents(chain, factors, count, tangent_of(chain, link->result + row));
    }
}

/* H V, with a row per variable of the map. */
static Value *hessian_times_tangents(const Chain *chain, const Link *link, Value first_entry) {
    Arena *arena = chain->composer->arena;
    const Pattern *hessian = &link->map->hessian;
    const size_t m = (size_t)link->map->shape.variables, n = (size_t)chain->directions;
    int *counts = NEW(arena, int, m);
    for (const Entry *entry = hessian->items; entry < hessian->items + hessian->count; entry++) {
        counts[entry->row]++;
        counts[entry->column] += entry->row != entry->column;
    }
    TangentTerm **ends = RESERVE(arena, TangentTerm *, m); /* of each row's factors so far */
    for (size_t row = 0; row < m; row++)
        ends[row] = RESERVE(arena, TangentTerm, counts[row]);
    for (int i = 0; i < hessian->count; i++) {
        const Entry entry = hessian->items[i];
        const Value value = entry_value(chain, entry, first_entry + i);
        *ends[entry.row]++ = (TangentTerm){value, tangent_of(chain, link->arguments[entry.column])};
        if (entry.row != entry.column)
            *ends[entry.column]++ = (TangentTerm){value, tangent_of(chain, link->arguments[entry.row])};
    }
    Value *product = NEW(arena, Value, m * n);
    for (size_t row = 0; row < m; row++)
        if (counts[row] > 0)
            combine_tangents(chain, ends[row] - counts[row], counts[row], product + row * n);
    return product;
}

static void add_curvature(const Chain *chain, const Link *link, Value first_entry, Value *hessian) {
    const Value *product = hessian_times_tangents(chain, link, first_entry);
    const int m = link->map->shape.variables, n = chain->directions;
    TangentTerm *factors = RESERVE(chain->composer->arena, TangentTerm, m);
    for (int row = 0; row < n; row++) {
        int count = 0;
        for (int i = 0; i < m; i++)
            if (tangent_of(chain, link->arguments[i])[row] != VALUE_ZERO)
                factors[count++] =
                    (TangentTerm){tangent_of(chain, link->arguments[i])[row], product + (size_t)i * n};
        for (int column = 0; count > 0 && column <= row; column++) {
            Value *entry = &hessian[(size_t)row * n + column];
            tape_add_scaled(chain->builder, 1, *entry);
            for (int i = 0; i < count; i++)
                if (factors[i].tangent[column] != VALUE_ZERO)
                    tape_add_product(chain->builder, 1, factors[i].factor, factors[i].tangent[column]);
            *entry = tape_sum(chain->builder);
        }
    }
}

void chain_tangents(const Chain *chain, Value *hessian) {
    const Composer *composer = chain->composer;
    for (int i = 0; i < composer->links.count; i++) {
        const Link *link = &composer->links.items[i];
        if (link->map) {
            const Value jacobian = chain->calls[i] + link->map->outputs;
            if (hessian && link->map->hessian.count > 0)
                add_curvature(chain, link, jacobian + link->map->jacobian.count, hessian);
            propagate_call(chain, link, jacobian);
        } else if (composer->varies.items[link->result]) {
            propagate_sum(chain, link);
        }
    }
}

static void add_row(const Chain *chain, int row, const Value *entries, Pattern *pattern, Values *results) {
    for (int column = 0; column < chain->directions; column++)
        if (entries[column] != VALUE_ZERO) {
            const double constant = tape_constant_of(chain->builder, entries[column]);
            *PUSH(chain->composer->arena, *pattern) = (Entry){row, column, constant};
            *PUSH(chain->composer->arena, *results) = entries[column];
        }
}

static Pattern copy_pattern(Arena *arena, Pattern pattern) {
    return (Pattern){COPY(arena, Entry, pattern.items, pattern.count), pattern.count, pattern.count};
}

/* The directions are the variables. All that the map does not need afterwards goes in `arena`. */
static void differentiate(Map *map, Arena *arena) {
    Arena *home = map->composition->arena;
    Composer *composer = COPY(arena, Composer, map->composition, 1);
    composer->arena = arena;
    const int n = map->shape.variables;
    Chain chain = chain_begin(composer, map_derivative_inputs(map), n);
    Value *hessian = map->shape.order == 2 ? NEW(arena, Value, (size_t)n * n) : NULL;
    if (map->shape.order == 2) {
        chain_values(&chain, false);
        chain_adjoints(&chain, tape_input(map->shape.inputs), map->outputs);
    }
    chain_values(&chain, true);
    for (int i = 0; i < n; i++)
        tangent_of(&chain, i)[i] = VALUE_ONE;
    chain_tangents(&chain, hessian);

    Values results = {0};
    for (int i = 0; i < map->outputs; i++)
        *PUSH(arena, results) = chain.values[composer->outputs[i]];
    for (int i = 0; i < map->outputs; i++)
        add_row(&chain, i, tangent_of(&chain, composer->outputs[i]), &map->jacobian, &results);
    for (int i = 0; hessian && i < n; i++)
        add_row(&chain, i, hessian + (size_t)i * n, &map->hessian, &results);
    tape_keep_in(chain.builder, home);
    map->differentiate = tape_finish(chain.builder, results.items, results.count);
    if (arena != home) {
        map->jacobian = copy_pattern(home, map->jacobian);
        map->hessian = copy_pattern(home, map->hessian);
    }
}

void chain_compile(Map *map) {
    const Composer *composer = map->composition;
    Chain chain = chain_begin(composer, map->shape.inputs, 0);
    chain_values(&chain, false);
    Value *results = NEW(composer->arena, Value, map->outputs);
    for (int i = 0; i < map->outputs; i++)
        results[i] = chain.values[composer->outputs[i]];
    map->evaluate = tape_finish(chain.builder, results, map->outputs);
    if (map->shape.order == 0 || map->reverse_only)
        return;
    if (map->shape.variables < FEWEST_FOR_MATRICES) {
        differentiate(map, composer->arena);
    } else if (!chain_by_matrices(map, 1)) { /* building a large tape takes several times its own memory */
        Arena *scratch = arena_create_brief(composer->arena);
        differentiate(map, scratch);
        arena_rewind(scratch, (ArenaMark){0});
    }
}
