/* From the text of an expression to a node of a graph. */
#pragma once

#include "base/names.h"
#include "parse/functions.h"

typedef struct {
    Graph *graph;
    /* What a name stands for, or NO_NODE. */
    Node (*lookup)(void *context, const char *name);
    void *context;
    Names known;              /* for suggestions */
    LIST(Function) functions; /* of its own */
} Scope;

typedef enum { RELATION_AT_MOST, RELATION_AT_LEAST, RELATION_EQUAL } Relation;

/* Both return NO_NODE with an error that gives the column. */
Node parse_expression(const Scope *scope, const char *text, Error *error);
/* Of "left <= right" and the like, left - right. */
Node parse_relation(const Scope *scope, const char *text, Relation *relation, Error *error);

/* A relation, or two as in "0 <= x <= 1". */
typedef struct {
    Node sides[3]; /* the last is NO_NODE if there is one */
    Relation relation;
    const char *middle, *middle_end; /* where the second side is in the text, if there are two */
} Comparisons;

bool parse_chain(const Scope *scope, const char *text, Comparisons *chain, Error *error);

bool parse_is_built_in(const char *function);
/* Whether an expression could use this as a name. */
bool parse_is_name(const char *text);
