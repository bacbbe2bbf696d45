#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "bounds.h"
#include "format/fields.h"
#include "runtime/cores.h"

typedef struct {
    Field field;
    const char *argument, *fallback, *help;
    unsigned commands;  /* a bit for each that takes it */
    unsigned needed_by; /* likewise; only for one that holds text */
} Option;

enum {
    SERVE = 1 << COMMAND_SERVE,
    WORKER = 1 << COMMAND_WORKER,
    BACKUP = 1 << COMMAND_BACKUP,
    RESTORE = 1 << COMMAND_RESTORE,
    ANY = ~0
};

static const struct {
    const char *name, *help;
} COMMANDS[COMMAND_COUNT] = {
    {"serve", "Options to serve, which is the default:"},
    {"worker", "Options to run the jobs of a daemon that has --nats:"},
    {"backup", "Options to copy a database, even while it is being served:"},
    {"restore", "Options to put a copy back, while no daemon is using the database:"},
};

static const char *const SOCKET_ACCESS_NAMES[] = {"owner", "group"};
static const char *const VERBOSITY_NAMES[] = {"jobs", "requests", "steps"};

// clang-format off
static const Option OPTIONS[] = {
    {{"listen", read_text, AT(Options, listen)}, "HOST:PORT", "127.0.0.1:8080",
     "port 0 picks a free one; 'none' leaves only --socket", .commands = SERVE},
    {{"socket", read_text, AT(Options, socket)}, "FILE", NULL,
     "a Unix socket to listen on as well", .commands = SERVE},
    {{"socket-access", read_choice, AT(Options, socket_access), CHOICES(SOCKET_ACCESS_NAMES)}, "WHO", "owner",
     "owner or group", .commands = SERVE},
    {{"db", read_text, AT(Options, db)}, "FILE", "costate.db",
     "the SQLite database", .commands = SERVE | BACKUP | RESTORE},
    {{"to", read_text, AT(Options, to)}, "FILE", NULL,
     "the copy, which must not exist yet", .commands = BACKUP, .needed_by = BACKUP},
    {{"from", read_text, AT(Options, from)}, "FILE", NULL,
     "the copy, which is left as it is", .commands = RESTORE, .needed_by = RESTORE},
    {{"token-file", read_text, AT(Options, token_file)}, "FILE", NULL,
     "holds the token that may do everything; needed beyond loopback", .commands = SERVE | WORKER},
    {{"read-token-file", read_text, AT(Options, read_token_file)}, "FILE", NULL,
     "holds another token, which may only read", .commands = SERVE},
    {{"step-token-file", read_text, AT(Options, step_token_file)}, "FILE", NULL,
     "holds another token, which may only step controllers", .commands = SERVE},
    {{"tls-cert", read_text, AT(Options, tls_cert)}, "FILE", NULL,
     "a PEM certificate or chain, to speak HTTPS", .commands = SERVE},
    {{"tls-key", read_text, AT(Options, tls_key)}, "FILE", NULL,
     "its private key", .commands = SERVE},
    {{"workers", read_int, AT(Options, workers), .max = 1024}, "N", NULL,
     "threads for jobs (default: one fewer than the cores, and idle cores help)", .commands = SERVE | WORKER},
    {{"nats", read_text, AT(Options, nats)}, "URL", NULL,
     "the NATS server through which remote workers get jobs", .commands = SERVE | WORKER, .needed_by = WORKER},
    {{"server", read_text, AT(Options, server)}, "URL", NULL,
     "the daemon", .commands = WORKER, .needed_by = WORKER},
    {{"ca-file", read_text, AT(Options, ca_file)}, "FILE", NULL,
     "certificates to trust for NATS and HTTPS, in place of the system's", .commands = SERVE | WORKER},
    {{"lease", read_number, AT(Options, lease), .min = 1, .max = 86400}, "SECONDS", "10",
     "after which a silent remote worker loses its job", .commands = SERVE},
    {{"max-queue", read_int, AT(Options, max_queue), .min = 1, .max = 1e6}, "N", "10000",
     "jobs that may wait", .commands = SERVE},
    {{"max-connections", read_int, AT(Options, max_connections), .min = 1, .max = 1e4}, "N", "512",
     "open at once, not counting those that have shown no token", .commands = SERVE},
    {{"max-controllers", read_int, AT(Options, max_controllers), .min = 1, .max = MAX_CONTROLLERS}, "N", "64",
     "kept at once", .commands = SERVE},
    {{"memory", read_int, AT(Options, memory_mb), .min = 16, .max = 1e6}, "MB", "2048",
     "for each job, and for all requests together", .commands = SERVE | WORKER},
    {{"time-limit", read_positive, AT(Options, time_limit)}, "SECONDS", "60",
     "for requests that compute without a job", .commands = SERVE},
    {{"client-timeout", read_number, AT(Options, client_timeout), .min = 0.1, .max = 86400}, "SECONDS", "60",
     "after which an idle or slow client is cut off", .commands = SERVE},
    {{"retention", read_positive, AT(Options, retention), .max = 36500}, "DAYS", NULL,
     "delete jobs this long after they end (default: never)", .commands = SERVE},
    {{"log", read_choice, AT(Options, log), CHOICES(VERBOSITY_NAMES)}, "WHAT", "requests",
     "jobs, requests as well, or even steps", .commands = SERVE},
    {{"simd", read_text, AT(Options, simd)}, "NAME", NULL,
     "baseline, avx2 or avx512 (default: the CPU's widest)", .commands = SERVE | WORKER},
    {.field.name = "help", .commands = ANY},
    {.field.name = "version", .commands = ANY},
};
// clang-format on

static bool applies(const Option *option, DaemonCommand command) {
    return option->commands & 1U << command;
}

static void print_options(DaemonCommand command) {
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
         "  or:  costated restore --from FILE [--db FILE]\n"
         "  or:  costated --help | --version\n"
         "Learns dynamics from data and plans optimal controls, behind a REST API.\n\n"
         "Each option is also a variable: COSTATE_TOKEN_FILE for --token-file. The option wins.");
    for (DaemonCommand command = 0; command < COMMAND_COUNT; command++)
        print_options(command);
}

enum { NOT_GIVEN = -1 };

static void count_threads(Options *options) {
    const int available = cores_available();
    options->cores = options->workers == NOT_GIVEN ? available : min_int(available, options->workers);
    if (options->workers == NOT_GIVEN)
        options->workers = max_int(1, available - 1);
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
    const DaemonCommand command = named < 0 ? COMMAND_SERVE : (DaemonCommand)named;
    optind += named >= 0;
    *options = (Options){command, .workers = NOT_GIVEN};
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
    count_threads(options);
    return optind == argc ? check_required(options, error) : refuse_argument(argv[optind], false, error);
}
