#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "bounds.h"
#include "format/fields.h"

typedef struct {
    Field field;
    const char *argument, *fallback, *help;
} Option;

static const char *const SOCKET_ACCESS_NAMES[] = {"owner", "group"};

static const Option OPTIONS[] = {
    {{"listen", read_text, AT(Options, listen)},
     "HOST:PORT",
     "127.0.0.1:8080",
     "port 0 picks a free one; 'none' leaves only --socket"},
    {{"socket", read_text, AT(Options, socket)}, "FILE", NULL, "a Unix socket to listen on as well"},
    {{"socket-access", read_choice, AT(Options, socket_access), CHOICES(SOCKET_ACCESS_NAMES)},
     "WHO",
     "owner",
     "owner or group"},
    {{"db", read_text, AT(Options, db)}, "FILE", "costate.db", "the SQLite database"},
    {{"token-file", read_text, AT(Options, token_file)},
     "FILE",
     NULL,
     "holds the token that calls must bear; needed beyond loopback"},
    {{"workers", read_int, AT(Options, workers), .max = 1024},
     "N",
     NULL,
     "threads for jobs (default: one fewer than the cores)"},
    {{"max-queue", read_int, AT(Options, max_queue), .min = 1, .max = 1e6},
     "N",
     "10000",
     "jobs that may wait"},
    {{"max-connections", read_int, AT(Options, max_connections), .min = 1, .max = 1e4},
     "N",
     "512",
     "open at once"},
    {{"max-controllers", read_int, AT(Options, max_controllers), .min = 1, .max = MAX_CONTROLLERS},
     "N",
     "64",
     "kept at once"},
    {{"memory", read_int, AT(Options, memory_mb), .min = 16, .max = 1e6},
     "MB",
     "2048",
     "for one request or job"},
    {{"time-limit", read_positive, AT(Options, time_limit)},
     "SECONDS",
     "60",
     "for /v1/plan and /v1/simulate"},
    {{"simd", read_text, AT(Options, simd)},
     "NAME",
     NULL,
     "baseline, avx2 or avx512 (default: the CPU's widest)"},
    {.field.name = "help", .help = "print this and exit"},
    {.field.name = "version", .help = "print the version and exit"},
};

static void print_help(void) {
    puts("Usage: costated [OPTION]...\n"
         "Learns dynamics from data and plans optimal controls, behind a REST API.\n");
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        const int width = printf("  --%s %s", option->field.name, option->argument ? option->argument : "");
        printf("%*s%s", 25 - width, "", option->help);
        if (option->fallback)
            printf(" (default: %s)", option->fallback);
        putchar('\n');
    }
    puts("\nEach option is also a variable: COSTATE_TOKEN_FILE for --token-file. The option wins.");
}

static int default_workers(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? max_int(1, CPU_COUNT(&cores) - 1) : 1;
}

static bool set_from_environment(const Option *option, Options *options, Error *error) {
    char variable[64];
    snprintf(variable, sizeof variable, "COSTATE_%s", option->field.name);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
    const char *text = getenv(variable);
    if (!text || !*text)
        text = option->fallback;
    Error cause;
    return !text || read_field_from_text(&option->field, text, options, &cause) ||
           error_set(error, cause.kind, "%s: %s", variable, cause.message);
}

static bool refuse_argument(const char *argument, bool lacks_value, Error *error) {
    if (lacks_value)
        return error_set(error, ERROR_INVALID, "%s needs a value", argument);
    const char *closest = names_closest(NAMES(OPTIONS, COUNT_OF(OPTIONS)), argument + strspn(argument, "-"));
    return closest
               ? error_set(error, ERROR_INVALID, "unknown option '%s'; did you mean --%s?", argument, closest)
               : error_set(error, ERROR_INVALID, "unknown option '%s'; --help lists them", argument);
}

bool options_parse(int argc, char **argv, Options *options, Error *error) {
    *options = (Options){.workers = default_workers()};
    struct option known[COUNT_OF(OPTIONS) + 1] = {0};
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        const Option *option = &OPTIONS[i];
        known[i] = (struct option){option->field.name, option->argument ? required_argument : no_argument,
                                   NULL, i + 1};
        if (option->argument && !set_from_environment(option, options, error))
            return false;
    }
    for (int at = optind, found; (found = getopt_long(argc, argv, "+:", known, NULL)) != -1; at = optind) {
        if (found > COUNT_OF(OPTIONS))
            return refuse_argument(argv[at], found == ':', error);
        const Option *option = &OPTIONS[found - 1];
        if (!option->argument) {
            strcmp(option->field.name, "help") == 0 ? print_help() : (void)puts("costated " COSTATE_VERSION);
            return options->answered = true;
        }
        if (!read_field_from_text(&option->field, optarg, options, error))
            return false;
    }
    return optind == argc || refuse_argument(argv[optind], false, error);
}
