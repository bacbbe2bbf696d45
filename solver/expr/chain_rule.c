/* The derivatives of a composition, as one tape.
 *
 * Let V be the derivatives of a call's arguments in the composition's variables, and J and H the map's own
 * Jacobian and weighted Hessian. Its results then have derivatives J V, and it adds V' H V to the Hessian,
 * if it is weighted by the adjoints of its results. So a backward pass finds the adjoints and differentiates
 * the calls, and a forward pass multiplies the matrices out, entry by entry, skipping every zero. */
#include "expr/compose_record.h"

#include <math.h>

/* One term, a * b, of a wire's adjoint. */
typedef struct Share {
    Value a, b;
    struct Share *next;
} Share;

typedef struct {
    const Composer *composer;
    TapeBuilder *builder;
    int n;          /* variables */
    Value *calls;   /* per link */
    Value *values;  /* per wire */
    Value *tangent; /* per wire, n derivatives */
    Value *hessian; /* n x n, the lower triangle */
} Chain;

/* An entry's value, given where a call put it. */
static Value entry_value(const Chain *chain, Entry entry, Value computed) {
    return isnan(entry.constant) ? computed : tape_constant(chain->builder, entry.constant);
}

static void add_share(const Chain *chain, Share **shares, Wire wire, Value a, Value b) {
    if (a == VALUE_ZERO || !composer_varies(chain->composer, wire))
        return;
    Share *share = RESERVE(chain->composer->arena, Share, 1);
    *share = (Share){a, b, shares[wire]};
    shares[wire] = share;
}

static Value total_adjoint(const Chain *chain, const Share *share) {
    for (; share; share = share->next)
        tape_add_product(chain->builder, 1, share->a, share->b);
    return tape_sum(chain->builder);
}

static void differentiate_backwards(const Chain *chain, const Wire *outputs, int count) {
    const Composer *composer = chain->composer;
    const Value *values = composer_emit_values(composer, chain->builder, NULL);
    Share **shares = NEW(composer->arena, Share *, composer->varies.count);
    for (int i = 0; i < count; i++)
        add_share(chain, shares, outputs[i], tape_input(composer->shape.inputs + i), VALUE_ONE);

    for (int i = composer->links.count - 1; i >= 0; i--) {
        const Link *link = &composer->links.items[i];
        const Map *map = link->map;
        if (!map) {
            const Value adjoint = total_adjoint(chain, shares[link->result]);
            for (int j = 0; j < link->term_count; j++)
                add_share(chain, shares, link->terms[j].wire, adjoint, values[link->terms[j].coefficient]);
            continue;
        }
        Value *arguments = composer_arguments(composer, link, values),
              *weights = arguments + map->shape.inputs;
        for (int j = 0; j < map->outputs; j++)
            weights[j] = total_adjoint(chain, shares[link->result + j]);
        chain->calls[i] = tape_call(chain->builder, map->differentiate, arguments, map_derivative_inputs(map),
                                    map_derivative_outputs(map));
        for (int j = 0; j < map->jacobian.count; j++) {
            const Entry entry = map->jacobian.items[j];
            add_share(chain, shares, link->arguments[entry.column], weights[entry.row],
                      entry_value(chain, entry, chain->calls[i] + map->outputs + j));
        }
    }
}

static Value *tangent_of(const Chain *chain, Wire wire) {
    return chain->tangent + (size_t)wire * (size_t)chain->n;
}

/* One row of a sparse matrix product: the sum of factors times wires' tangents. */
typedef struct {
    Value factor;
    const Value *tangent;
} Factor;

static void combine_tangents(const Chain *chain, const Factor *factors, int count, Value *result) {
    for (int variable = 0; variable < chain->n; variable++) {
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
    Factor *factors = RESERVE(chain->composer->arena, Factor, link->term_count);
    for (int i = 0; i < link->term_count; i++)
        factors[i] =
            (Factor){chain->values[link->terms[i].coefficient], tangent_of(chain, link->terms[i].wire)};
    combine_tangents(chain, factors, link->term_count, tangent_of(chain, link->result));
}

static void propagate_call(const Chain *chain, const Link *link, Value first_entry) {
    const Pattern *jacobian = &link->map->jacobian;
    Factor *factors = RESERVE(chain->composer->arena, Factor, link->map->shape.variables);
    for (int i = 0; i < jacobian->count;) {
        const int row = jacobian->items[i].row;
        int count = 0;
        for (; i < jacobian->count && jacobian->items[i].row == row; i++)
            factors[count++] = (Factor){entry_value(chain, jacobian->items[i], first_entry + i),
                                        tangent_of(chain, link->arguments[jacobian->items[i].column])};
        combine_tangents(chain, factors, count, tangent_of(chain, link->result + row));
    }
}

/* H V, with a row per variable of the map. */
static Value *curve_tangents(const Chain *chain, const Link *link, Value first_entry) {
    Arena *arena = chain->composer->arena;
    const Pattern *hessian = &link->map->hessian;
    const size_t m = (size_t)link->map->shape.variables, n = (size_t)chain->n;
    Factor *factors = RESERVE(arena, Factor, m * m);
    int *counts = NEW(arena, int, m);
    for (int i = 0; i < hessian->count; i++) {
        const Entry entry = hessian->items[i];
        const Value value = entry_value(chain, entry, first_entry + i);
        factors[entry.row * m + counts[entry.row]++] =
            (Factor){value, tangent_of(chain, link->arguments[entry.column])};
        if (entry.row != entry.column)
            factors[entry.column * m + counts[entry.column]++] =
                (Factor){value, tangent_of(chain, link->arguments[entry.row])};
    }
    Value *curved = NEW(arena, Value, m * n);
    for (size_t row = 0; row < m; row++)
        if (counts[row] > 0)
            combine_tangents(chain, factors + row * m, counts[row], curved + row * n);
    return curved;
}

static void add_curvature(const Chain *chain, const Link *link, Value first_entry) {
    const Value *curved = curve_tangents(chain, link, first_entry);
    const int m = link->map->shape.variables, n = chain->n;
    Factor *factors = RESERVE(chain->composer->arena, Factor, m);
    for (int row = 0; row < n; row++) {
        int count = 0;
        for (int i = 0; i < m; i++)
            if (tangent_of(chain, link->arguments[i])[row] != VALUE_ZERO)
                factors[count++] =
                    (Factor){tangent_of(chain, link->arguments[i])[row], curved + (size_t)i * n};
        for (int column = 0; count > 0 && column <= row; column++) {
            Value *entry = &chain->hessian[(size_t)row * n + column];
            tape_add_scaled(chain->builder, 1, *entry);
            for (int i = 0; i < count; i++)
                if (factors[i].tangent[column] != VALUE_ZERO)
                    tape_add_product(chain->builder, 1, factors[i].factor, factors[i].tangent[column]);
            *entry = tape_sum(chain->builder);
        }
    }
}

static void propagate_forwards(const Chain *chain) {
    const Composer *composer = chain->composer;
    for (int i = 0; i < chain->n; i++)
        tangent_of(chain, i)[i] = VALUE_ONE;
    for (int i = 0; i < composer->links.count; i++) {
        const Link *link = &composer->links.items[i];
        if (link->map) {
            const Value jacobian = chain->calls[i] + link->map->outputs;
            if (link->map->hessian.count > 0)
                add_curvature(chain, link, jacobian + link->map->jacobian.count);
            propagate_call(chain, link, jacobian);
        } else if (composer_varies(composer, link->result)) {
            propagate_sum(chain, link);
        }
    }
}

typedef LIST(Value) Results;

static void add_row(const Chain *chain, int row, const Value *entries, Pattern *pattern, Results *results) {
    for (int column = 0; column < chain->n; column++)
        if (entries[column] != VALUE_ZERO) {
            const double constant = tape_constant_of(chain->builder, entries[column]);
            *PUSH(chain->composer->arena, *pattern) = (Entry){row, column, constant};
            *PUSH(chain->composer->arena, *results) = entries[column];
        }
}

void composer_differentiate(const Composer *composer, const Wire *outputs, Map *map) {
    Arena *arena = composer->arena;
    const size_t n = (size_t)composer->shape.variables;
    const bool second = composer->shape.order == 2;
    Chain chain = {.composer = composer,
                   .builder = tape_begin(arena, map_derivative_inputs(map), composer->monitor),
                   .n = (int)n,
                   .calls = NEW(arena, Value, composer->links.count),
                   .tangent = NEW(arena, Value, composer->varies.count * n),
                   .hessian = NEW(arena, Value, second ? n * n : 0)};
    if (second)
        differentiate_backwards(&chain, outputs, map->outputs);
    chain.values = composer_emit_values(composer, chain.builder, chain.calls);
    propagate_forwards(&chain);

    Results results = {0};
    for (int i = 0; i < map->outputs; i++)
        *PUSH(arena, results) = chain.values[outputs[i]];
    for (int i = 0; i < map->outputs; i++)
        add_row(&chain, i, tangent_of(&chain, outputs[i]), &map->jacobian, &results);
    for (int i = 0; second && i < chain.n; i++)
        add_row(&chain, i, chain.hessian + i * n, &map->hessian, &results);
    map->differentiate = tape_finish(chain.builder, results.items, results.count);
}
