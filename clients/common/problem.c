#include "common/problem.h"

#include <stdio.h>

#include "base/names.h"

#define ROW(id, name, kind, status, title, advice) \
    [PROBLEM_##id] = {"costate:" name, ERROR_##kind, status, title, advice},
const ProblemType PROBLEM_TYPES[PROBLEM_COUNT] = {[PROBLEM_NONE] = {.uri = ""}, PROBLEM_TABLE(ROW)};

bool problem_mark(Error *error, ProblemId id) {
    error->kind = PROBLEM_TYPES[id].kind;
    error->type = (int)id;
    return false;
}

bool problem_set(Error *error, ProblemId id, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(error, ERROR_NONE, format, arguments);
    va_end(arguments);
    return problem_mark(error, id);
}

bool problem_offer(Error *error, const char *setting, const char *choices) {
    error->setting = setting;
    snprintf(error->choices, sizeof error->choices, "%s", choices);
    return false;
}

ProblemId problem_of(const Error *error) {
    if (error->type)
        return (ProblemId)error->type;
    switch (error->kind) {
    case ERROR_NONE:
    case ERROR_INVALID:
        break;
    case ERROR_TOO_LARGE:
        return PROBLEM_OVER_LIMIT;
    case ERROR_NOT_FOUND:
        return PROBLEM_NOT_FOUND;
    case ERROR_CONFLICT:
        return PROBLEM_CONFLICT;
    case ERROR_STOPPED:
        return PROBLEM_STOPPED;
    case ERROR_BUSY:
        return PROBLEM_BUSY;
    case ERROR_RESOURCE:
        return PROBLEM_UNAVAILABLE;
    case ERROR_CRASHED:
        return PROBLEM_CRASHED;
    case ERROR_AMBIGUOUS:
        return PROBLEM_UNMATCHED_COLUMN;
    }
    return error->column ? PROBLEM_BAD_EXPRESSION : PROBLEM_INVALID;
}

ProblemId problem_find(const char *uri) {
    const int index = uri ? names_find(NAMES(PROBLEM_TYPES, PROBLEM_COUNT), uri) : -1;
    return index < 0 ? PROBLEM_NONE : (ProblemId)index;
}
