/* What the parts of compiling share: the names that a system's expressions may use, and what they stand for.
 */
#pragma once

#include "compile/calls.h"
#include "model/ends.h"

typedef struct {
    const char *name;
    const char *field; /* where it was declared; NULL if it is built in */
    int index;         /* in that field */
    Node node;         /* NO_NODE for a definition or an output that is not parsed yet */
    bool waiting;      /* a definition whose parsing waits for others */
} Symbol;

typedef struct {
    Arena *arena;
    System *system;
    Error *error;
    Scope scope;
    DelayScope delays;
    EndScope ends;
    const Node *algebraic; /* what those variables stand for; NULL while they are inputs after the symbols */
    LIST(Symbol) symbols;  /* by name, once all are declared */
    LIST(Symbol *) unparsed; /* a stack of definitions */
    const Symbol *circular;
    Node *learned; /* per output of the system's network */
    CallScope calls;
} Reader;

extern const char DEFINITIONS[], OUTPUTS[]; /* as a symbol's field */

/* Declares every name and function in the reader's scope, on this graph, and parses the definitions and the
 * outputs. The reader has its arena, system, error and algebraic variables, and must stay where it is. */
bool reader_open(Reader *reader, Graph *graph);

/* NULL if there is none. */
Symbol *reader_symbol(const Reader *reader, const char *name);

bool reader_check_name(const char *name, Error *error);
