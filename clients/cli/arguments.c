#include "arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"

static const OptionSet ALWAYS_TAKEN = TAKES(JSON) | TAKES(URL) | TAKES(HELP);
enum { HELP_COLUMN = 22 };
enum { OPERAND = 1, FIRST_OPTION = 256 }; /* as getopt_long() returns them */

static const struct {
    const char *name, *value, *help;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_MODEL] = {"model", "MODEL", "use this model: a name, an id, or a JSON file"},
    [OPTION_SETPOINT] = {"setpoint", "VALUES", "hold these states or outputs here, as in y=50,z=2"},
    [OPTION_MIN] = {"min", "VALUES", "lower limits of controls, states or outputs"},
    [OPTION_MAX] = {"max", "VALUES", "upper limits, as in u=80,y=55"},
    [OPTION_PERIOD] = {"period", "TIME", "the length of a step"},
    [OPTION_MOVE_WEIGHT] = {"move-weight", "W", "above 1 for calmer controls, below 1 for quicker ones"},
    [OPTION_PLAN] = {"plan", "FILE", "follow the controls of this plan, from its start"},
    [OPTION_FIT] = {"fit", "NAMES", "fit these parameters or functions, as a,b; or 'all'"},
    [OPTION_CONTROLS] = {"controls", "NAMES", "with no system: the columns that you control, as in a,b"},
    [OPTION_INPUTS] = {"inputs", "NAMES", "what else acts on the plant: columns, or a step's d=1,e=2"},
    [OPTION_MEASURED] = {"measured", "NAMES", "what is measured: columns, or a step's y=1,z=2"},
    [OPTION_KIND] = {"kind", "KIND", "neural (the default) or linear"},
    [OPTION_START] = {"start", "START", "where trajectories begin: initial, free or auto"},
    [OPTION_HOLD] = {"hold", "HOLD", "zero, linear or auto; or by name, as in a=zero,b=linear"},
    [OPTION_NOISE] = {"noise", "LEVELS", "known standard deviations, as in x=0.1,y=2"},
    [OPTION_SAVE] = {"save", "FILE", "also write the model to this file"},
    [OPTION_SAVE_SYSTEM] = {"save-system", "FILE", "also write the system that was made for a log alone"},
    [OPTION_REQUEST] = {"request", "FILE", "start from the request in this JSON file"},
    [OPTION_NAME] = {"name", "NAME", "what to call the data set or model"},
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

const char *option_name(OptionId id) {
    return OPTIONS[id].name;
}

static bool is_among(int option, OptionSet options) {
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

bool arguments_allow(const Arguments *arguments, OptionSet allowed, const char *what, Error *error) {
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

/* A list that is given twice is joined, so that --max u=1 --max y=2 loses no limit. */
static void add_option(Arena *arena, Arguments *arguments, int id, const char *value) {
    const OptionSet lists = TAKES(SETPOINT) | TAKES(MIN) | TAKES(MAX) | TAKES(FIT) | TAKES(CONTROLS) |
                            TAKES(INPUTS) | TAKES(MEASURED) | TAKES(NOISE);
    const char *earlier = arguments->options[id];
    arguments->options[id] =
        earlier && lists >> id & 1 ? arena_printf(arena, "%s,%s", earlier, value) : value;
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
            add_option(arena, arguments, found == 'h' ? OPTION_HELP : found - FIRST_OPTION,
                       optarg ? optarg : "");
    }
    for (; optind < argc; optind++)
        *PUSH(arena, arguments->operands) = argv[optind];
    if (arguments->options[OPTION_JSON] && arguments->options[OPTION_CSV])
        return error_set(error, ERROR_INVALID, "choose --json or --csv, not both");
    return arguments_allow(arguments, arguments->command->options,
                           arena_printf(arena, "'%s'", arguments->command->name), error);
}
