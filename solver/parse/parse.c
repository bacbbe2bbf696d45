/* Recursive descent over
 *
 *   sum     = product {("+" | "-") product}
 *   product = signed {("*" | "/") signed}
 *   signed  = ("+" | "-") signed | atom [("^" | "**") signed]
 *   atom    = number | name | name "(" sum {"," sum} ")" | "(" sum ")"
 *           | "if" "(" sum comparison sum [comparison sum] "," sum "," sum ")"
 */
#include "parse/parse.h"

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

bool parse_is_built_in(const char *function) {
    return names_find(NAMES(FUNCTIONS, COUNT_OF(FUNCTIONS)), function) >= 0 ||
           names_find(NAMES(COMPOSITE_FUNCTIONS, COMPOSITE_COUNT), function) >= 0 ||
           strcmp(function, "if") == 0;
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

/* For an error that has just been set. */
static Node fail_here(Parser *parser) {
    parser->error->column = column(parser);
    return NO_NODE;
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
    return fail_here(parser);
}

static Names list_functions(const Scope *scope) {
    Arena *arena = scope->graph->arena;
    LIST(const char *) names = {0};
    for (int i = 0; i < COUNT_OF(FUNCTIONS); i++)
        *PUSH(arena, names) = FUNCTIONS[i].name;
    for (int i = 0; i < COMPOSITE_COUNT; i++)
        *PUSH(arena, names) = COMPOSITE_FUNCTIONS[i].name;
    *PUSH(arena, names) = "if";
    for (int i = 0; i < scope->functions.count; i++)
        *PUSH(arena, names) = scope->functions.items[i].name;
    return NAMES(names.items, names.count);
}

/* As "there are a, b and c", as far as a message has room. */
static const char *enumerate(Arena *arena, Names names) {
    const char *text = names_at(names, 0);
    for (int i = 1; i < names.count && strlen(text) < sizeof(Error); i++)
        text = arena_printf(arena, "%s%s%s", text, i + 1 < names.count ? ", " : " and ", names_at(names, i));
    return arena_printf(arena, "there are %s", text);
}

/* The advice is for when nothing known is close. */
static Node unknown(Parser *parser, const char *what, const char *name, Names known, const char *advice) {
    const char *closest = names_closest(known, name);
    error_set(parser->error, ERROR_INVALID, "unknown %s '%s' at column %d; %s", what, name, column(parser),
              closest ? arena_printf(parser->scope->graph->arena, "did you mean '%s'?", closest) : advice);
    return fail_here(parser);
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
    return fail_here(parser);
}

/* 1 where the comparison that comes next holds, and else 0. Its right side replaces `left`. */
static Node parse_comparison(Parser *parser, Node *left) {
    static const struct {
        const char *sign;
        bool below, equal, above;
    } SIGNS[] = {{"<=", 1, 1, 0}, {">=", 0, 1, 1}, {"==", 0, 1, 0},
                 {"!=", 1, 0, 1}, {"<", 1, 0, 0},  {">", 0, 0, 1}};
    Graph *graph = parser->scope->graph;
    for (int i = 0; i < COUNT_OF(SIGNS); i++) {
        if (!take(parser, SIGNS[i].sign))
            continue;
        const Node a = *left, b = *left = parse_sum(parser);
        if (b == NO_NODE)
            return NO_NODE;
        if (SIGNS[i].below != SIGNS[i].above)
            return graph_compare(graph, SIGNS[i].above ? a : b, SIGNS[i].above ? b : a, SIGNS[i].equal);
        const Node above = graph_compare(graph, a, b, false);
        const Node differs = graph_add(graph, above, graph_compare(graph, b, a, false));
        return SIGNS[i].equal ? graph_subtract(graph, NODE_ONE, differs) : differs;
    }
    return expected(parser, "a comparison, as in if(a < b, p, q),");
}

static Node parse_branch(Parser *parser, const char *what) {
    return take(parser, ",") ? parse_sum(parser) : expected(parser, what);
}

/* Reads from after the opening bracket. */
static Node parse_if(Parser *parser) {
    Node side = parse_sum(parser), condition = side == NO_NODE ? NO_NODE : parse_comparison(parser, &side);
    if (condition != NO_NODE && (peek(parser) == '<' || peek(parser) == '>'))
        condition = combine(parser, OP_GATE, condition, parse_comparison(parser, &side));
    const Node p = condition == NO_NODE ? NO_NODE
                                        : parse_branch(parser, "',' and the value where that holds"),
               q = p == NO_NODE ? NO_NODE : parse_branch(parser, "',' and the value where it does not hold");
    if (q == NO_NODE)
        return NO_NODE;
    return take(parser, ")") ? graph_select(parser->scope->graph, condition, p, q) : expected(parser, "')'");
}

/* Likewise. `start` is where the name begins. */
static Node parse_function(Parser *parser, const char *name, const char *start) {
    const Scope *scope = parser->scope;
    int index = names_find(NAMES(scope->functions.items, scope->functions.count), name);
    if (index >= 0)
        return parse_call(parser, &scope->functions.items[index]);
    if ((index = names_find(NAMES(FUNCTIONS, COUNT_OF(FUNCTIONS)), name)) >= 0)
        return parse_arguments(parser, index);
    if ((index = names_find(NAMES(COMPOSITE_FUNCTIONS, COMPOSITE_COUNT), name)) >= 0)
        return parse_call(parser, &COMPOSITE_FUNCTIONS[index]);
    if (strcmp(name, "if") == 0)
        return parse_if(parser);
    parser->at = start;
    const Names functions = list_functions(scope);
    if (names_find(scope->known, name) >= 0)
        return unknown(parser, "function", name, (Names){0}, "that is a variable, so a product needs '*'");
    return unknown(parser, "function", name, functions, enumerate(scope->graph->arena, functions));
}

static Node parse_name(Parser *parser) {
    const char *start = parser->at;
    const size_t length = name_length(start);
    char name[MAX_NAME_LENGTH + 2] = ""; /* one too long matches nothing */
    memcpy(name, start, length < sizeof name ? length : sizeof name - 1);
    parser->at += length;

    if (take(parser, "("))
        return parse_function(parser, name, start);
    const Node node = parser->scope->lookup(parser->scope->context, name);
    if (node != NO_NODE)
        return node;
    parser->at = start;
    if (strstr(name, "\u00a0") || strstr(name, "\u2212")) /* as in text that was copied from a paper */
        return unknown(parser, "name", name, (Names){0},
                       "it has a no-break space or a typeset minus; type a plain space or '-'");
    if (names_find(list_functions(parser->scope), name) >= 0)
        return unknown(parser, "name", name, (Names){0},
                       "that is a function, so give its arguments in brackets");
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
    return expected(parser, strchr("<>=", *parser->at)
                                ? "the end (comparisons belong in constraints, and in if)"
                                : "an operator such as '*'");
}

Node parse_expression(const Scope *scope, const char *text, Error *error) {
    Parser parser = {scope, text, text, 0, error};
    return parse_end(&parser, parse_start(&parser));
}

static bool take_relation(Parser *parser, Relation *relation) {
    static const char *const SIGNS[] = {"<=", ">=", "=="};
    for (int i = 0; i < COUNT_OF(SIGNS); i++)
        if (take(parser, SIGNS[i])) {
            *relation = (Relation)i;
            return true;
        }
    expected(parser, "'<=', '>=' or '=='");
    return false;
}

Node parse_relation(const Scope *scope, const char *text, Relation *relation, Error *error) {
    Parser parser = {scope, text, text, 0, error};
    const Node left = parse_start(&parser);
    if (left == NO_NODE || !take_relation(&parser, relation))
        return NO_NODE;
    return parse_end(&parser, combine(&parser, OP_SUB, left, parse_sum(&parser)));
}

bool parse_chain(const Scope *scope, const char *text, Comparisons *chain, Error *error) {
    Parser parser = {scope, text, text, 0, error};
    Node *sides = chain->sides;
    sides[2] = NO_NODE;
    if ((sides[0] = parse_start(&parser)) == NO_NODE || !take_relation(&parser, &chain->relation))
        return false;
    chain->middle = parser.at;
    if ((sides[1] = parse_sum(&parser)) == NO_NODE)
        return false;
    if (chain->relation == RELATION_EQUAL || (peek(&parser) != '<' && peek(&parser) != '>'))
        return parse_end(&parser, sides[1]) != NO_NODE;
    chain->middle_end = parser.at;
    const bool rising = chain->relation == RELATION_AT_MOST;
    sides[2] = take(&parser, rising ? "<=" : ">=") ? parse_sum(&parser)
                                                   : expected(&parser, rising ? "'<=' again" : "'>=' again");
    return parse_end(&parser, sides[2]) != NO_NODE;
}
