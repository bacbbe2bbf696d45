/* Turning unknowns that equations determine into nodes of a graph, so that nothing else need know of them. */
#pragma once

#include "algebraic/equation_block.h"
#include "base/names.h"

typedef struct {
    const Graph *graph; /* its inputs are the knowns, then the unknowns */
    int knowns, size;
    const Node *residuals;
    const AlgebraicUnknown *unknowns;
    Names names;         /* of the unknowns */
    const double *start; /* per known: where the guesses choose the branches */
} ImplicitEquations;

/* `solutions` gets each unknown as a node of `graph`, whose inputs are the knowns. An error names the
 * unknowns that the equations do not determine, and its path is an equation's number. */
bool algebraic_eliminate(const ImplicitEquations *equations, Graph *graph, Node *solutions, Error *error);
