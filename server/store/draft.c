#include "store/draft.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/names.h"
#include "store/migrations.h"
#include "store/wal.h"

/* A failed copy is deleted, so it needs no journal. It is synced once, at the end. */
static const char COPY_SETTINGS[] = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF;"
                                    "PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY";
/* The pages say WAL, which the first pragma makes SQLite notice. Without that, it is one file wherever it is
 * read. Free pages still hold what was deleted. */
static const char FINISHING[] = "PRAGMA user_version; PRAGMA journal_mode = OFF; PRAGMA incremental_vacuum";

static FilePath draft_path; /* for the signals' handler */

void draft_discard(void) {
    unlink(draft_path.text);
}

static void discard_and_end(int signal_number) {
    draft_discard();
    raise(signal_number);
}

static int create(const FilePath *destination) {
    const struct sigaction once = {.sa_handler = discard_and_end, .sa_flags = SA_RESETHAND};
    static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP};
    draft_path = files_beside(destination, ".partial-XXXXXX");
    for (int i = 0; i < COUNT_OF(ENDINGS); i++) {
        struct sigaction before;
        if (sigaction(ENDINGS[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(ENDINGS[i], &once, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
    return mkostemp(draft_path.text, O_CLOEXEC);
}

/* A daemon has inspected the log that it is writing. */
static bool inspect_unless_served(const FilePath *path, Error *error) {
    const int file = open(path->text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return files_explain(error);
    const bool sound = flock(file, LOCK_SH | LOCK_NB) != 0 || wal_inspect(path, &(WalOrigin){0}, error);
    close(file);
    return sound;
}

/* Where nobody may write, SQLite cannot make the files through which it shares one in WAL mode. With no log,
 * that needs no sharing. */
static bool open_source(Connection *source, const FilePath *path, Error *error) {
    const bool immutable =
        access(files_beside(path, "-wal").text, F_OK) != 0 && access(files_folder(path).text, W_OK) != 0;
    char uri[3 * sizeof path->text + 32] = "file:", *end = uri + strlen(uri);
    for (const char *letter = path->text; *letter; letter++)
        end += snprintf(end, 4, strchr("%?#", *letter) ? "%%%02X" : "%c", *letter);
    snprintf(end, 16, "?immutable=%d", immutable);
    int version;
    return connection_open(source, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, error) &&
           schema_version(source, &version, error) &&
           (version ||
            error_set(error, ERROR_CONFLICT, "it is empty, and no daemon has ever stored anything in it"));
}

/* In one step, which holds a snapshot: several would start over whenever the daemon writes. */
static bool copy_pages(Connection *source, Connection *copy, Error *error) {
    sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", source->handle, "main");
    const int status = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    if (status == SQLITE_FULL)
        return error_set(error, ERROR_RESOURCE, "the copy's disk is full; free some space");
    return status == SQLITE_DONE || connection_explain(copy, error);
}

/* The copy is checked, and not the source, so that the snapshot is held no longer than it must be. */
static bool fill(Connection *source, const FilePath *destination, Error *error) {
    const int file = create(destination);
    if (file < 0)
        return files_explain(error);
    Connection copy = {0};
    bool filled = connection_open(&copy, draft_path.text, SQLITE_OPEN_READWRITE, error) &&
                  connection_execute(&copy, COPY_SETTINGS, error) && copy_pages(source, &copy, error) &&
                  connection_execute(&copy, FINISHING, error) && schema_check(&copy, error) &&
                  schema_mark_copy(&copy, error);
    connection_close(&copy);
    filled = filled && (fsync(file) == 0 || files_explain(error));
    close(file);
    if (!filled)
        draft_discard();
    return filled;
}

bool draft_write(const char *source, const FilePath *destination, FilePath *draft, Error *error) {
    FilePath real;
    Connection connection = {0};
    const bool written = files_resolve(source, &real, error) && inspect_unless_served(&real, error) &&
                         open_source(&connection, &real, error) && fill(&connection, destination, error);
    connection_close(&connection);
    *draft = draft_path;
    return written;
}
