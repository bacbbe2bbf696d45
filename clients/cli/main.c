/* costate, the command-line client: picks the command, and turns its end into a message and an exit status.
 */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "base/version.h"
#include "commands.h"
#include "job.h"
#include "session.h"
#include "terminal.h"

static const Command *const COMMANDS[] = {&PLAN, &SIMULATE, &TRAIN,       &PREDICT, &TRY,
                                          &STEP, &RUN,      &SYSTEMS,     &MODELS,  &DATASETS,
                                          &JOBS, &BATCHES,  &CONTROLLERS, &POLICIES};

typedef struct {
    Session session;
    int argc;
    char **argv;
} Invocation;

/* cJSON's allocation hooks take no context. */
static Arena *tree_arena;

static void *allocate(size_t size) {
    return arena_reserve(tree_arena, size, 1);
}

static void leave_to_arena(void *memory) {
    (void)memory;
}

static void print_overview(FILE *out) {
    fputs("Usage: costate COMMAND [ARGUMENT]...\n\n"
          "Plans optimal controls and learns dynamics from data, through a costate daemon.\n\n",
          out);
    for (int i = 0; i < COUNT_OF(COMMANDS); i++)
        fprintf(out, "  %-13s%s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    fputs("\nTry 'costate plan cancer_treatment', or 'costate COMMAND --help'.\n\n"
          "Environment:\n"
          "  COSTATE_URL      http://, https:// or unix:FILE (default: http://127.0.0.1:8080)\n"
          "  COSTATE_TOKEN    the daemon's token, if it has one\n"
          "  COSTATE_CA_FILE  certificates to trust for https\n\n"
          "Exit status:\n"
          "  0  success\n"
          "  1  the plan or step failed, the fit is poor, or the job has no result\n"
          "  2  the command line is wrong, or a file cannot be read or written\n"
          "  3  the daemon refused the request\n"
          "  4  no daemon answered, or the connection was lost\n",
          out);
}

static bool find_command(Session *session, const char *name) {
    if (*name == '-')
        return session_fail(session, STATUS_USAGE, "the command comes first, before '%s'; --help lists them",
                            name);
    const char *names[COUNT_OF(COMMANDS)];
    for (int i = 0; i < COUNT_OF(COMMANDS); i++)
        names[i] = COMMANDS[i]->name;
    const int index = names_require(NAMES(names, COUNT_OF(names)), name, "command", &session->error);
    session->arguments.command = index < 0 ? NULL : COMMANDS[index];
    return index >= 0;
}

static bool run_command(Session *session, int argc, char **argv) {
    if (strcmp(argv[0], "--version") == 0)
        return puts("costate " COSTATE_VERSION) >= 0;
    const bool help =
        strcmp(argv[0], "help") == 0 || strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0;
    if (help && argc == 1) {
        print_overview(stdout);
        return true;
    }
    if (!find_command(session, argv[help]) ||
        (!help && !arguments_read(session->arena, argc, argv, &session->arguments, &session->error)))
        return false;
    if (help || option(session, OPTION_HELP)) {
        print_command_help(session->arguments.command);
        return true;
    }
    return session_connect(session) && session->arguments.command->run(session);
}

/* The field is spelt as it is given on the command line: initial.x for /initial/x. */
static void print_error(Session *session) {
    Error *error = &session->error;
    fprintf(stderr, "costate: %s", printable(session->arena, error->message));
    for (char *slash = error->path; (slash = strchr(slash, '/'));)
        *slash = '.';
    if (*error->path)
        fprintf(stderr, " (at %s)", printable(session->arena, error->path + 1));
    fputc('\n', stderr);
    if (session->hint)
        fprintf(stderr, "%s\n", printable(session->arena, session->hint));
}

/* Fails only by running out of memory. */
static bool run_program(void *context, Error *exhausted) {
    (void)exhausted;
    Invocation *invocation = context;
    Session *session = &invocation->session;
    bool done = run_command(session, invocation->argc - 1, invocation->argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        done = session_fail(session, STATUS_USAGE, "cannot write the output: %s", strerror(errno));
    if (done)
        session->status = STATUS_SUCCESS;
    else
        print_error(session);
    return true;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    tree_arena = arena_create(SIZE_MAX);
    cJSON_InitHooks(&(cJSON_Hooks){allocate, leave_to_arena});
    Invocation invocation = {{.arena = tree_arena, .status = STATUS_USAGE}, argc, argv};
    Error exhausted;
    if (!tree_arena || !arena_try(tree_arena, run_program, &invocation, &exhausted))
        fputs("costate: out of memory\n", stderr);
    cJSON_InitHooks(NULL); /* the arena's cleanups make calls, while it can no longer allocate */
    arena_destroy(tree_arena);
    if (interruption())
        raise(interruption()); /* a shell stops its script only for a command that died of the signal */
    return (int)invocation.session.status;
}
