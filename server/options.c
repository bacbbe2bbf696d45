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
    unsigned commands; /* a bit for each that takes it */
    const char *argument, *fallback, *help;
    unsigned needed_by; /* likewise; only for one that holds text */
} Option;

enum { SERVE = 1 << COMMAND_SERVE, WORKER = 1 << COMMAND_WORKER, BACKUP = 1 << COMMAND_BACKUP, ANY = ~0 };

static const struct {
    const char *name, *help;
} COMMANDS[COMMAND_COUNT] = {
    {"serve", "Options to serve, which is the default:"},
    {"worker", "Options to run the jobs of a daemon that has --nats:"},
    {"backup", "Options to copy a database, even while it is being served:"},
};

static const char *const SOCKET_ACCESS_NAMES[] = {"owner", "group"};
static const char *const VERBOSITY_NAMES[] = {"jobs", "requests", "steps"};

// clang-format off
static const Option OPTIONS[] = {
    {{"listen", read_text, AT(Options, listen)}, SERVE,
     "HOST:PORT", "127.0.0.1:8080", .help = "port 0 picks a free one; 'none' leaves only --socket"},
    {{"socket", read_text, AT(Options, socket)}, SERVE,
     "FILE", NULL, .help = "a Unix socket to listen on as well"},
    {{"socket-access", read_choice, AT(Options, socket_access), CHOICES(SOCKET_ACCESS_NAMES)}, SERVE,
     "WHO", "owner", .help = "owner or group"},
    {{"db", read_text, AT(Options, db)}, SERVE | BACKUP,
     "FILE", "costate.db", .help = "the SQLite database"},
    {{"to", read_text, AT(Options, to)}, BACKUP,
     "FILE", NULL, .help = "the copy, which must not exist yet", .needed_by = BACKUP},
    {{"token-file", read_text, AT(Options, token_file)}, SERVE | WORKER,
     "FILE", NULL, .help = "holds the token that calls must bear; needed beyond loopback"},
    {{"tls-cert", read_text, AT(Options, tls_cert)}, SERVE,
     "FILE", NULL, .help = "a PEM certificate or chain, to speak HTTPS"},
    {{"tls-key", read_text, AT(Options, tls_key)}, SERVE,
     "FILE", NULL, .help = "its private key"},
    {{"workers", read_int, AT(Options, workers), .max = 1024}, SERVE | WORKER,
     "N", NULL, .help = "threads for jobs (default: one fewer than the cores)"},
    {{"nats", read_text, AT(Options, nats)}, SERVE | WORKER,
     "URL", NULL, .help = "the NATS server through which remote workers get jobs", .needed_by = WORKER},
    {{"server", read_text, AT(Options, server)}, WORKER,
     "URL", NULL, .help = "the daemon", .needed_by = WORKER},
    {{"ca-file", read_text, AT(Options, ca_file)}, WORKER,
     "FILE", NULL, .help = "certificates to trust for it, in place of the system's"},
    {{"lease", read_number, AT(Options, lease), .min = 1, .max = 86400}, SERVE,
     "SECONDS", "10", .help = "after which a silent remote worker loses its job"},
    {{"max-queue", read_int, AT(Options, max_queue), .min = 1, .max = 1e6}, SERVE,
     "N", "10000", .help = "jobs that may wait"},
    {{"max-connections", read_int, AT(Options, max_connections), .min = 1, .max = 1e4}, SERVE,
     "N", "512", .help = "open at once"},
    {{"max-controllers", read_int, AT(Options, max_controllers), .min = 1, .max = MAX_CONTROLLERS}, SERVE,
     "N", "64", .help = "kept at once"},
    {{"memory", read_int, AT(Options, memory_mb), .min = 16, .max = 1e6}, SERVE | WORKER,
     "MB", "2048", .help = "for each job, and for all requests together"},
    {{"time-limit", read_positive, AT(Options, time_limit)}, SERVE,
     "SECONDS", "60", .help = "for requests that compute without a job"},
    {{"client-timeout", read_number, AT(Options, client_timeout), .min = 0.1, .max = 86400}, SERVE,
     "SECONDS", "60", .help = "after which an idle or slow client is cut off"},
    {{"retention", read_positive, AT(Options, retention), .max = 36500}, SERVE,
     "DAYS", NULL, .help = "delete jobs this long after they end (default: never)"},
    {{"log", read_choice, AT(Options, log), CHOICES(VERBOSITY_NAMES)}, SERVE,
     "WHAT", "requests", .help = "jobs, requests as well, or even steps"},
    {{"simd", read_text, AT(Options, simd)}, SERVE | WORKER,
     "NAME", NULL, .help = "baseline, avx2 or avx512 (default: the CPU's widest)"},
    {.field.name = "help", .commands = ANY},
    {.field.name = "version", .commands = ANY},
};
// clang-format on

static bool applies(const Option *option, Command command) {
    return option->commands & 1U << command;
}

static void print_options(Command command) {
    printf("\n%s\n", COMMANDS[command].help);
    for (const Option *option = OPTIONS; option->argument; option++) {
        if (!applies(option, command))
            continue;
        const int width = printf("  --%s %s", option->field.name, option->argument);
        printf("%*s%s", 28 - width, "", option->help);
        if (option->fallback)
            printf(" (default: %s)", option->fallback);
        putchar('\n');
    }
}

static void print_help(void) {
    puts("Usage: costated [OPTION]...\n"
         "  or:  costated worker --nats URL --server URL [OPTION]...\n"
         "  or:  costated backup --to FILE [--db FILE]\n"
         "  or:  costated --help | --version\n"
         "Learns dynamics from data and plans optimal controls, behind a REST API.\n\n"
         "Each option is also a variable: COSTATE_TOKEN_FILE for --token-file. The option wins.");
    for (Command command = 0; command < COMMAND_COUNT; command++)
        print_options(command);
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
    char name[64]; /* without its value, which may be a URL with a password */
    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "=:"), argument);
    const char *closest = names_closest(NAMES(OPTIONS, COUNT_OF(OPTIONS)), name + strspn(name, "-"));
    return closest ? error_set(error, ERROR_INVALID, "unknown option '%s'; did you mean --%s?", name, closest)
                   : error_set(error, ERROR_INVALID, "unknown option '%s'; --help lists them", name);
}

static bool check_required(const Options *options, Error *error) {
    for (const Option *option = OPTIONS; option->argument; option++)
        if (option->needed_by & 1U << options->command &&
            !*(const char *const *)((const char *)options + option->field.offset))
            return error_set(error, ERROR_INVALID, "'%s' needs --%s %s", COMMANDS[options->command].name,
                             option->field.name, option->argument);
    return true;
}

bool options_parse(int argc, char **argv, Options *options, Error *error) {
    const int named = argc > 1 ? names_find(NAMES(COMMANDS, COMMAND_COUNT), argv[1]) : -1;
    const Command command = named < 0 ? COMMAND_SERVE : (Command)named;
    optind += named >= 0;
    *options = (Options){command, .workers = default_workers()};
    struct option known[COUNT_OF(OPTIONS) + 1] = {0};
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        const Option *option = &OPTIONS[i];
        known[i] = (struct option){option->field.name, option->argument ? required_argument : no_argument,
                                   NULL, i + 1};
        if (option->argument && applies(option, command) && !set_from_environment(option, options, error))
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
        if (!applies(option, command))
            return error_set(error, ERROR_INVALID, "--%s is not an option of '%s'", option->field.name,
                             COMMANDS[command].name);
        if (!read_field_from_text(&option->field, optarg, options, error))
            return false;
    }
    return optind == argc ? check_required(options, error) : refuse_argument(argv[optind], false, error);
}
