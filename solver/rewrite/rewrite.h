/* Turning a scenario into one that the core already solves, by adding to its system:
 *
 *   rewrite_begin(), with room for what will be added;
 *   rewrite_add_state(), rewrite_add_control() and rewrite_add_input() until that is full, and any
 *     rewrite_replace_symbol();
 *   rewrite_import(), which brings the source's expressions over;
 *   then the added states' dynamics, and any further constraints and costs.
 *
 * Additions come after the source's states, controls and settings, which keep their indices. So a result is
 * the source's too, if it is read with the source's names. Messages quote an addition's name, which should
 * be as the user would write it, such as "initial(x)". */
#pragma once

#include "model/scenario.h"

typedef struct {
    int states, controls, inputs;
} Additions;

typedef struct {
    Arena *arena;
    const Scenario *source;
    System *system;
    Scenario scenario; /* of that system, with arrays of its own */
    Additions added;   /* so far */
    Node *copies;      /* per node of the source's graph, what it has become, or NO_NODE */
} Rewrite;

Rewrite rewrite_begin(Arena *arena, const Scenario *source, Additions room);

/* Each returns its index among the states, the controls or the settings. A state stands still until it is
 * given dynamics. */
int rewrite_add_state(Rewrite *rewrite, Variable state);
int rewrite_add_control(Rewrite *rewrite, Variable control);
int rewrite_add_input(Rewrite *rewrite, const char *name, Signal signal);

/* Puts a node of the new graph in place of one of the source's symbols, wherever that is used. */
void rewrite_replace_symbol(Rewrite *rewrite, int symbol, Node replacement);
/* A node of the source's graph in the new one, with the replacements so far. */
Node rewrite_node(Rewrite *rewrite, Node original);

void rewrite_import(Rewrite *rewrite);

/* After the import. A constraint with no text is in no result. */
void rewrite_add_constraint(Rewrite *rewrite, Constraint constraint);
void rewrite_add_terminal_constraint(Rewrite *rewrite, Constraint constraint);

static inline Node rewrite_setting(const Rewrite *rewrite, int setting) {
    return graph_input(rewrite->system->graph, rewrite->system->first_setting + setting);
}

/* A copy of an array of `count` items, or NULL for NULL, with so many zeroed ones after them. */
void *rewrite_widen(Arena *arena, const void *items, int count, int added, size_t size);
#define WIDEN(arena, type, items, count, added) \
    ((type *)rewrite_widen(arena, items, count, added, sizeof(type)))
