#include "arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"

enum { ALWAYS_TAKEN = TAKES(JSON) | TAKES(URL) | TAKES(HELP), HELP_COLUMN = 22 };
enum { OPERAND = 1, FIRST_OPTION = 256 }; /* as getopt_long() returns them */

static const struct {
    const char *name, *value, *help;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_MODEL] = {"model", "MODEL", "use this model: an id, or a JSON file"},
    [OPTION_PLAN] = {"plan", "FILE", "follow the controls of this plan, from its start"},
    [OPTION_FIT] = {"fit", "NAMES", "fit these parameters or functions, as a,b; or 'all'"},
    [OPTION_CONTROLS] = {"controls", "NAMES", "with no system: the columns that you control, as in a,b"},
    [OPTION_INPUTS] = {"inputs", "NAMES", "further columns that act on the plant"},
    [OPTION_MEASURED] = {"measured", "NAMES", "and the columns to predict"},
    [OPTION_KIND] = {"kind", "KIND", "neural (the default) or linear"},
    [OPTION_START] = {"start", "START", "where trajectories begin: initial, free or auto"},
    [OPTION_HOLD] = {"hold", "HOLD", "zero, linear or auto; or by name, as in a=zero,b=linear"},
    [OPTION_NOISE] = {"noise", "LEVELS", "known standard deviations, as in x=0.1,y=2"},
    [OPTION_SAVE] = {"save", "FILE", "also write the model to this file"},
    [OPTION_SAVE_SYSTEM] = {"save-system", "FILE", "also write the system that was made for a log alone"},
    [OPTION_REQUEST] = {"request", "FILE", "start from the request in this JSON file"},
    [OPTION_NAME] = {"name", "NAME", "call it this, and not by its file's name"},
    [OPTION_REPLACE] = {"replace", NULL, "replace a system of the same name"},
    [OPTION_IF_MATCH] = {"if-match", "ETAG", "replace or delete it only if it is still as it was"},
    [OPTION_SAVE_ETAG] = {"save-etag", "FILE", "also write its ETag to this file, for --if-match"},
    [OPTION_CHARSET] = {"charset", "NAME", "the encoding of CSV files, if not UTF-8"},
    [OPTION_DECIMAL] = {"decimal", "MARK", "point or comma, where a CSV file leaves it open"},
    [OPTION_DATES] = {"dates", "ORDER", "day_first, month_first, year_first, serial or numbers"},
    [OPTION_CLOCK] = {"clock", "FORM", "hours_minutes or minutes_seconds, as for 25:30"},
    [OPTION_JOB] = {"job", NULL, "run as a job: stored, and free of the daemon's time limit"},
    [OPTION_DETACH] = {"detach", NULL, "queue a job, print its id and return"},
    [OPTION_JSON] = {"json", NULL, "print all of the result, as JSON"},
    [OPTION_CSV] = {"csv", NULL, "print the series, as CSV"},
    [OPTION_URL] = {"url", "URL", "the daemon, in place of $COSTATE_URL"},
    [OPTION_HELP] = {"help", NULL, "print this"},
};

static bool is_among(int option, unsigned options) {
    return (options | ALWAYS_TAKEN) >> option & 1;
}

void print_command_help(const Command *command) {
    const char *heading = "Usage:";
    for (const char *form = command->usage; *form; heading = "") {
        const int length = (int)strcspn(form, "\n");
        printf("%6s costate %s %.*s\n", heading, command->name, length, form);
        form += length + (form[length] == '\n');
    }
    printf("\n%s.\n%s\nOptions:\n", command->summary, command->details);
    for (int i = 0; i < OPTION_COUNT; i++)
        if (is_among(i, command->options)) {
            const int width = printf("  --%s %s", OPTIONS[i].name, OPTIONS[i].value ? OPTIONS[i].value : "");
            printf("%*s%s\n", HELP_COLUMN - width, "", OPTIONS[i].help);
        }
}

bool arguments_allow(const Arguments *arguments, unsigned allowed, const char *what, Error *error) {
    for (int i = 0; i < OPTION_COUNT; i++)
        if (arguments->options[i] && !is_among(i, allowed))
            return error_set(error, ERROR_INVALID, "%s does not take --%s", what, OPTIONS[i].name);
    return true;
}

static bool refuse_option(const Command *command, const char *word, bool lacks_value, Error *error) {
    if (lacks_value)
        return error_set(error, ERROR_INVALID, "%s needs a value", word);
    if (optopt >= FIRST_OPTION)
        return error_set(error, ERROR_INVALID, "--%s takes no value", OPTIONS[optopt - FIRST_OPTION].name);
    const char *name = word + strspn(word, "-"), *closest = names_closest(NAMES(OPTIONS, OPTION_COUNT), name);
    if (closest)
        return error_set(error, ERROR_INVALID, "unknown option '%s'; did you mean --%s?", word, closest);
    return error_set(
        error, ERROR_INVALID,
        "unknown option '%s'; fields are given as FIELD=VALUE, and 'costate %s --help' lists the "
        "options",
        word, command->name);
}

/* A file with '=' in its name can be told from a field by a slash: ./a=1.csv. */
static void add_word(Arena *arena, Arguments *arguments, const char *word) {
    const int length = (int)strcspn(word, "=/");
    if (word[length] == '=')
        *PUSH(arena, arguments->fields) =
            (Assignment){arena_printf(arena, "%.*s", length, word), word + length + 1};
    else
        *PUSH(arena, arguments->operands) = word;
}

bool arguments_read(Arena *arena, int argc, char **argv, Arguments *arguments, Error *error) {
    struct option known[OPTION_COUNT + 1] = {0};
    for (int i = 0; i < OPTION_COUNT; i++)
        known[i] = (struct option){OPTIONS[i].name, OPTIONS[i].value ? required_argument : no_argument, NULL,
                                   FIRST_OPTION + i};
    for (int at = optind, found; (found = getopt_long(argc, argv, "-:h", known, NULL)) != -1; at = optind) {
        if (found == '?' || found == ':')
            return refuse_option(arguments->command, argv[at], found == ':', error);
        if (found == OPERAND)
            add_word(arena, arguments, optarg);
        else
            arguments->options[found == 'h' ? OPTION_HELP : found - FIRST_OPTION] = optarg ? optarg : "";
    }
    for (; optind < argc; optind++)
        *PUSH(arena, arguments->operands) = argv[optind];
    if (arguments->options[OPTION_JSON] && arguments->options[OPTION_CSV])
        return error_set(error, ERROR_INVALID, "choose --json or --csv, not both");
    return arguments_allow(arguments, arguments->command->options,
                           arena_printf(arena, "'%s'", arguments->command->name), error);
}
