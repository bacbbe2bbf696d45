/* The command line: its commands and options, reading it, and its help. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef enum {
    OPTION_MODEL,
    OPTION_SETPOINT,
    OPTION_MIN,
    OPTION_MAX,
    OPTION_PERIOD,
    OPTION_MOVE_WEIGHT,
    OPTION_PLAN,
    OPTION_FIT,
    OPTION_CONTROLS,
    OPTION_INPUTS,
    OPTION_MEASURED,
    OPTION_KIND,
    OPTION_START,
    OPTION_HOLD,
    OPTION_NOISE,
    OPTION_SAVE,
    OPTION_SAVE_SYSTEM,
    OPTION_REQUEST,
    OPTION_NAME,
    OPTION_REPLACE,
    OPTION_IF_MATCH,
    OPTION_SAVE_ETAG,
    OPTION_CHARSET,
    OPTION_DECIMAL,
    OPTION_DATES,
    OPTION_CLOCK,
    OPTION_JOB,
    OPTION_DETACH,
    OPTION_JSON,
    OPTION_CSV,
    OPTION_URL,
    OPTION_HELP,
    OPTION_COUNT
} OptionId;

typedef uint64_t OptionSet;
#define TAKES(name) ((OptionSet)1 << OPTION_##name)

typedef struct Session Session;

typedef struct {
    const char *name, *summary;
    const char *usage; /* what follows the name; a line for each form */
    const char *details;
    OptionSet options; /* besides --json, --url and --help */
    bool (*run)(Session *session);
} Command;

/* FIELD=VALUE */
typedef struct {
    const char *name, *value;
} Assignment;

typedef struct {
    const Command *command;
    const char *options[OPTION_COUNT]; /* NULL if not given, and "" for one that takes no value */
    LIST(const char *) operands;
    LIST(Assignment) fields;
} Arguments;

/* Reads what follows argv[0], which is the name of `arguments->command`. */
bool arguments_read(Arena *arena, int argc, char **argv, Arguments *arguments, Error *error);
/* Refuses any option that was given and is not among `allowed`. `what` names the thing that takes those. */
bool arguments_allow(const Arguments *arguments, OptionSet allowed, const char *what, Error *error);
const char *option_name(OptionId id);
void print_command_help(const Command *command);
