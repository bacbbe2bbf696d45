/* Scenarios side by side, as one system that the core already solves.
 *
 * It has each scenario's states in turn, and their weighted mean cost. If they share every step, it has one
 * set of controls. Otherwise each has its own, which ties hold to the first's over the shared steps; see
 * nlp/program.h. The outputs are the first scenario's, and the request's settings keep their indices. So a
 * result is the first scenario's, if it is read with the request's names. */
#pragma once

#include "scenarios/settings.h"

typedef struct {
    Scenario scenario;
    int count;            /* of the scenarios */
    int states, controls; /* of each */
    int control_sets;     /* 1, or the count */
    const int *sources;   /* per setting: the request's that it equals, or OWN_SETTING */
} Stack;

/* Of a set that has passed its check. The `hold` is the controls'. Errors' paths are the request's. */
bool stack_create(Arena *arena, const ScenarioSet *set, const Scenario *request, Hold hold, Stack *stack,
                  Error *error);

/* Copies the request's starts, targets, bounds and applied controls as they are now. */
void stack_follow(const Stack *stack, const Scenario *request, Scenario *stacked);

/* Which of the request's states and controls one of the stack's is a copy of. */
static inline int stack_original(const Stack *stack, int variable) {
    const int control = variable - stack->count * stack->states;
    return control < 0 ? variable % stack->states : stack->states + control % stack->controls;
}

/* The stack's names and constraints are the request's, and then the scenario that they belong to. */
typedef struct {
    int length;   /* of the request's own text */
    int scenario; /* -1 for what all share */
} StackedName;

StackedName stack_read_name(const char *name);
