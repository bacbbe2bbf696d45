/* A table as a node of a graph. */
#pragma once

#include "parse/parse.h"
#include "table/lookup.h"

/* For a scope. */
Function table_function(Arena *arena, const char *name, const LookupTable *table);
Node table_call(Graph *graph, const LookupTable *table, const Node *arguments);
/* Of a held table, with a `spread` for each axis. */
Node table_call_spread(Graph *graph, const LookupTable *held, const Node *arguments, const double *spreads);

/* What a node looks up, or NULL if it is not the call of a table. The value is the next node. */
const Lookup *table_called(const Graph *graph, Node call);
/* NULL unless the kernel finds only a table's value. */
const Lookup *table_of_kernel(Kernel kernel);

/* For any routine whose results are a value and its partial derivatives, in the order of lookup_results().
 * The highest order that a tape uses; see Routine.lower. */
int partials_order(const Routine *routine, const Value *results);
/* See Routine.pull_back. If it is `straight`, it bends along no single argument. */
void partials_pull_back(const Routine *routine, Graph *graph, Node call, const Node *weights, bool straight,
                        Node *adjoints);
