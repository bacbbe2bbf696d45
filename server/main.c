/* costated: reads its options, and runs the command that they name. */
#include <stdio.h>
#include <stdlib.h>

#include "remote/stream.h"
#include "runtime/log.h"
#include "runtime/process.h"
#include "serve.h"
#include "store/backup.h"
#include "work.h"

enum { EXIT_USAGE = 2 };

static bool restore(const Options *options, Error *error) {
    FilePath kept;
    if (!backup_restore(options->from, options->db, &kept, error))
        return false;
    if (*kept.text)
        printf("The database that was replaced is kept as %s\n", kept.text);
    return true;
}

static bool run(const Options *options, Error *error) {
    if (options->command == COMMAND_RESTORE)
        return restore(options, error);
    if (options->command == COMMAND_BACKUP)
        return backup_write(options->db, options->to, error);
    const bool ran = streams_trust(options->ca_file, error) && process_start(options->simd, error) &&
                     (options->command == COMMAND_WORKER ? work : serve)(options, error);
    log_flush();
    return ran;
}

static int fail(const Error *error, int status) {
    fprintf(stderr, "costated: %s\n", error->message);
    return status;
}

int main(int argc, char **argv) {
    Options options;
    Error error;
    if (!options_parse(argc, argv, &options, &error))
        return fail(&error, EXIT_USAGE);
    return options.answered || run(&options, &error) ? EXIT_SUCCESS : fail(&error, EXIT_FAILURE);
}
