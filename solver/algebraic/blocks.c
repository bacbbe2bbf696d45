/* Both searches recurse, at most as deep as there are unknowns. */
#include "algebraic/blocks.h"

#include "base/numbers.h"

enum { UNMATCHED = -1 };

typedef struct {
    int size;
    const bool *involves;
    int *equation_of; /* per unknown */
    int *visits;      /* per unknown; 0 before the first, and above `size` once it is in a block */
    int visit, *stack, depth;
    BlockOrder order;
} BlockSearch;

/* Finds the equation an unknown of its own, by moving others on if need be. */
static bool match(BlockSearch *search, int equation) {
    const bool *row = search->involves + (size_t)equation * search->size;
    for (int moving = 0; moving < 2; moving++)
        for (int unknown = 0; unknown < search->size; unknown++) {
            const int holder = search->equation_of[unknown];
            if (!row[unknown] || search->visits[unknown] == search->visit || (holder != UNMATCHED && !moving))
                continue;
            search->visits[unknown] = search->visit;
            if (holder == UNMATCHED || match(search, holder)) {
                search->equation_of[unknown] = equation;
                return true;
            }
        }
    return false;
}

/* Tarjan's strong components. Returns the earliest visit that the unknown leads back to. */
static int visit_component(BlockSearch *search, int unknown) {
    const bool *row = search->involves + (size_t)search->equation_of[unknown] * search->size;
    const int own = search->visits[unknown] = ++search->visit, depth = search->depth;
    search->stack[search->depth++] = unknown;
    int earliest = own;
    for (int other = 0; other < search->size; other++)
        if (row[other])
            earliest = min_int(earliest, search->visits[other] ? search->visits[other]
                                                               : visit_component(search, other));
    if (earliest < own)
        return earliest;
    BlockOrder *order = &search->order;
    int place = order->starts[order->count];
    for (int i = depth; i < search->depth; i++, place++) {
        order->unknowns[place] = search->stack[i];
        order->equations[place] = search->equation_of[search->stack[i]];
        search->visits[search->stack[i]] = search->size + 1;
    }
    order->starts[++order->count] = place;
    search->depth = depth;
    return earliest;
}

BlockOrder blocks_find(Arena *arena, int size, const bool *involves) {
    BlockSearch search = {size,
                          involves,
                          RESERVE(arena, int, size),
                          NEW(arena, int, size),
                          .stack = RESERVE(arena, int, size),
                          .order = {0, NEW(arena, int, size + 1), RESERVE(arena, int, size),
                                    RESERVE(arena, int, size), -1, -1}};
    for (int i = 0; i < size; i++)
        search.equation_of[i] = UNMATCHED;
    for (int i = 0; i < size; i++) {
        search.visit++;
        if (!match(&search, i))
            search.order.surplus = i;
    }
    for (int i = 0; i < size; i++)
        if (search.equation_of[i] == UNMATCHED) {
            search.order.undetermined = i;
            return search.order;
        }
    search.visits = NEW(arena, int, size);
    search.visit = 0;
    for (int i = 0; i < size; i++)
        if (!search.visits[i])
            visit_component(&search, i);
    return search.order;
}
