/* Recursive descent over
 *
 *   sum     = product {("+" | "-") product}
 *   product = signed {("*" | "/") signed}
 *   signed  = ("+" | "-") signed | atom [("^" | "**") signed]
 *   atom    = number | name | name "(" sum {"," sum} ")" | "(" sum ")"
 */
#include "expr/parse.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/capacity.h"

#define FUNCTION_ROW(op, name, arguments, ...) {name, OP_##op, arguments},
static const struct {
    const char *name;
    Op op;
    int arguments;
} FUNCTIONS[] = {NAMED_OPS(FUNCTION_ROW)};

typedef struct {
    const Scope *scope;
    const char *text, *at;
    int depth;
    Error *error;
} Parser;

static Node parse_sum(Parser *parser);

/* Bytes past ASCII count as letters, so that Greek names work. */
static bool starts_name(char c) {
    return isalpha((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static size_t name_length(const char *text) {
    size_t length = 0;
    while (starts_name(text[length]) || (length > 0 && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

bool parse_is_name(const char *text) {
    const size_t length = name_length(text);
    return length > 0 && length <= MAX_NAME_LENGTH && !text[length];
}

static char peek(Parser *parser) {
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return *parser->at;
}

static bool take(Parser *parser, const char *token) {
    if (peek(parser) != token[0] || (token[1] && parser->at[1] != token[1]))
        return false;
    parser->at += token[1] ? 2 : 1;
    return true;
}

static int column(const Parser *parser) {
    int characters = 1;
    for (const char *c = parser->text; c < parser->at; c++)
        characters += ((unsigned char)*c & 0xc0) != 0x80;
    return characters;
}

static Node expected(Parser *parser, const char *what) {
    const char next = peek(parser);
    const int length = starts_name(next) ? (int)name_length(parser->at) : 1;
    if (next)
        error_set(parser->error, ERROR_INVALID, "expected %s at column %d, but found '%.*s'", what,
                  column(parser), length < MAX_NAME_LENGTH ? length : MAX_NAME_LENGTH, parser->at);
    else
        error_set(parser->error, ERROR_INVALID, "expected %s at column %d, but the text ends", what,
                  column(parser));
    return NO_NODE;
}

/* As "there are a, b and c". */
static const char *list_functions(Arena *arena) {
    const char *text = FUNCTIONS[0].name;
    for (int i = 1; i < COUNT_OF(FUNCTIONS); i++)
        text = arena_printf(arena, "%s%s%s", text, i + 1 < COUNT_OF(FUNCTIONS) ? ", " : " and ",
                            FUNCTIONS[i].name);
    return arena_printf(arena, "there are %s", text);
}

/* The advice is for when nothing known is close. */
static Node unknown(Parser *parser, const char *what, const char *name, Names known, const char *advice) {
    const char *closest = names_closest(known, name);
    error_set(parser->error, ERROR_INVALID, "unknown %s '%s' at column %d; %s", what, name, column(parser),
              closest ? arena_printf(parser->scope->graph->arena, "did you mean '%s'?", closest) : advice);
    return NO_NODE;
}

static Node combine(Parser *parser, Op op, Node a, Node b) {
    return b == NO_NODE ? NO_NODE : graph_apply(parser->scope->graph, op, a, b);
}

/* Reads from after the opening bracket. */
static Node parse_arguments(Parser *parser, int function) {
    const Op op = FUNCTIONS[function].op;
    Node result = parse_sum(parser);
    if (result != NO_NODE && FUNCTIONS[function].arguments == 1) {
        result = graph_call(parser->scope->graph, op, result);
    } else if (result != NO_NODE) {
        if (!take(parser, ","))
            return expected(parser, "',' and a second argument");
        do
            result = combine(parser, op, result, parse_sum(parser));
        while (result != NO_NODE && FUNCTIONS[function].arguments == TWO_OR_MORE && take(parser, ","));
    }
    return result == NO_NODE || take(parser, ")") ? result : expected(parser, "')'");
}

/* Likewise. */
static Node parse_call(Parser *parser, const Function *function) {
    Graph *graph = parser->scope->graph;
    Node *arguments = RESERVE(graph->arena, Node, function->arguments);
    int count = 0;
    for (bool more = peek(parser) != ')'; more; more = take(parser, ","), count++) {
        const Node argument = parse_sum(parser);
        if (argument == NO_NODE)
            return NO_NODE;
        if (count < function->arguments)
            arguments[count] = argument;
    }
    if (!take(parser, ")"))
        return expected(parser, "',' or ')'");
    if (count == function->arguments)
        return function->build(function, graph, arguments, parser->error);
    error_set(parser->error, ERROR_INVALID, "'%s' takes %d argument%s, but has %d before column %d",
              function->name, function->arguments, function->arguments == 1 ? "" : "s", count,
              column(parser));
    return NO_NODE;
}

static Node parse_name(Parser *parser) {
    const char *start = parser->at;
    const size_t length = name_length(start);
    char name[MAX_NAME_LENGTH + 2] = ""; /* one too long matches nothing */
    memcpy(name, start, length < sizeof name ? length : sizeof name - 1);
    parser->at += length;

    if (take(parser, "(")) {
        const Function *own = parser->scope->functions.items;
        const int index = names_find(NAMES(own, parser->scope->functions.count), name);
        if (index >= 0)
            return parse_call(parser, &own[index]);
        const Names functions = NAMES(FUNCTIONS, COUNT_OF(FUNCTIONS));
        const int function = names_find(functions, name);
        if (function >= 0)
            return parse_arguments(parser, function);
        parser->at = start;
        return unknown(parser, "function", name, functions, list_functions(parser->scope->graph->arena));
    }
    const Node node = parser->scope->lookup(parser->scope->context, name);
    if (node != NO_NODE)
        return node;
    parser->at = start;
    return unknown(parser, "name", name, parser->scope->known,
                   "declare it as a state, control, parameter, input or definition");
}

static Node parse_atom(Parser *parser) {
    if (take(parser, "(")) {
        const Node inner = parse_sum(parser);
        return inner == NO_NODE || take(parser, ")") ? inner : expected(parser, "an operator or ')'");
    }
    if (starts_name(*parser->at))
        return parse_name(parser);
    char *end;
    const double value = strtod(parser->at, &end);
    if (end == parser->at)
        return expected(parser, "a number, a name or '('");
    if (!isfinite(value))
        return expected(parser, "a number below 1e308");
    parser->at = end;
    return graph_constant(parser->scope->graph, value);
}

static Node parse_signed(Parser *parser) {
    if (++parser->depth > MAX_EXPRESSION_DEPTH) {
        error_set(parser->error, ERROR_INVALID,
                  "the expression is nested more than %d deep; move parts of it into definitions",
                  MAX_EXPRESSION_DEPTH);
        return NO_NODE;
    }
    Node result;
    if (take(parser, "-")) {
        result = combine(parser, OP_SUB, NODE_ZERO, parse_signed(parser));
    } else if (take(parser, "+")) {
        result = parse_signed(parser);
    } else {
        result = parse_atom(parser);
        if (result != NO_NODE && (take(parser, "^") || take(parser, "**")))
            result = combine(parser, OP_POW, result, parse_signed(parser));
    }
    parser->depth--;
    return result;
}

static Node parse_product(Parser *parser) {
    Node result = parse_signed(parser);
    while (result != NO_NODE && (peek(parser) == '*' || peek(parser) == '/')) {
        const Op op = *parser->at++ == '*' ? OP_MUL : OP_DIV;
        result = combine(parser, op, result, parse_signed(parser));
    }
    return result;
}

static Node parse_sum(Parser *parser) {
    Node result = parse_product(parser);
    while (result != NO_NODE && (peek(parser) == '+' || peek(parser) == '-')) {
        const Op op = *parser->at++ == '+' ? OP_ADD : OP_SUB;
        result = combine(parser, op, result, parse_product(parser));
    }
    return result;
}

static Node parse_start(Parser *parser) {
    if (strnlen(parser->text, MAX_EXPRESSION_LENGTH + 1) <= MAX_EXPRESSION_LENGTH)
        return parse_sum(parser);
    error_set(parser->error, ERROR_INVALID,
              "the expression is longer than %d characters; move parts of it into definitions",
              MAX_EXPRESSION_LENGTH);
    return NO_NODE;
}

static Node parse_end(Parser *parser, Node result) {
    if (result == NO_NODE || !peek(parser))
        return result;
    return expected(parser, strchr("<>=", *parser->at) ? "the end (a constraint has one comparison, an "
                                                         "expression none)"
                                                       : "an operator such as '*'");
}

Node parse_expression(const Scope *scope, const char *text, Error *error) {
    Parser parser = {scope, text, text, 0, error};
    return parse_end(&parser, parse_start(&parser));
}

Node parse_relation(const Scope *scope, const char *text, Relation *relation, Error *error) {
    static const char *const SIGNS[] = {"<=", ">=", "=="};
    Parser parser = {scope, text, text, 0, error};
    const Node left = parse_start(&parser);
    if (left == NO_NODE)
        return NO_NODE;
    for (int i = 0; i < COUNT_OF(SIGNS); i++)
        if (take(&parser, SIGNS[i])) {
            *relation = (Relation)i;
            return parse_end(&parser, combine(&parser, OP_SUB, left, parse_sum(&parser)));
        }
    return expected(&parser, "'<=', '>=' or '=='");
}
