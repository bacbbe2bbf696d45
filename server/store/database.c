#include "store/database.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/monitor.h"
#include "runtime/locked.h"
#include "runtime/log.h"
#include "store/migrations.h"
#include "store/room.h"

/* The size limit shrinks the log again after a large upload. Debian's secure_delete would write as much as a
 * deletion frees. Only a new file takes auto_vacuum, which must come first. */
static const char NEW_FILE_SETTINGS[] = "PRAGMA auto_vacuum = INCREMENTAL";
static const char SETTINGS[] =
    "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST;"
    "PRAGMA journal_size_limit = 16000000; PRAGMA synchronous = FULL";
static const char NO_TEMPORARY_FILES[] = "PRAGMA temp_store = MEMORY";

static const char BEGIN_SYNCED[] = "PRAGMA synchronous = FULL; BEGIN IMMEDIATE";
static const char BEGIN_UNSYNCED[] = "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE";

/* In WAL mode, a connection of its own keeps readers clear of the writer's fsync. */
struct Database {
    Connection writer, reader;
    pthread_mutex_t writing, reading;
    int claim; /* holds the flock() that keeps other daemons out */
    FileId file_id;
    int left_in_use;
    Wal wal;
    DiskRoom room;
    bool keeps_ballast; /* now; starting and stopping may use its room */
    bool owes_ballast;  /* when it closes */
};

/* Claiming makes an absent file, so first see that no log is left of one. A link to it resolves only then. */
static bool claim_file(Database *database, const char *given, FilePath *path, Error *error) {
    struct stat file;
    if (!files_resolve(given, path, error) || !files_are_local(path, error) ||
        (stat(path->text, &file) != 0 && !wal_inspect(path, &(WalOrigin){0}, error)) ||
        (database->claim = files_claim(path, error)) < 0 || !files_resolve(given, path, error))
        return false;
    if (fstat(database->claim, &file) != 0)
        return files_explain(error);
    database->file_id = files_id(&file);
    database->room = (DiskRoom){&database->wal, database->claim, .ballast = files_beside(path, "-ballast")};
    database->owes_ballast = room_release(&database->room);
    return true;
}

/* A connection that only reads leaves the log where it is. */
static bool check_log(const FilePath *path, Error *error) {
    WalOrigin origin;
    if (!wal_inspect(path, &origin, error))
        return false;
    if (origin != WAL_UNSTAMPED)
        return true;
    Connection both = {0};
    Error cause;
    const bool sound =
        connection_open(&both, path->text, SQLITE_OPEN_READONLY, &cause) && schema_check(&both, &cause);
    connection_close(&both);
    return sound ||
           error_set(error, cause.kind,
                     "with its write-ahead log, %s. If the log is another copy's, put that copy back, or "
                     "move the log away",
                     cause.message);
}

static bool open_writer(Database *database, const FilePath *path, Error *error) {
    Connection *writer = &database->writer;
    int version;
    if (!connection_open(writer, path->text, SQLITE_OPEN_READWRITE, error) ||
        !schema_version(writer, &version, error))
        return false;
    wal_make_index(path); /* for a file that is not in WAL mode yet */
    if ((version == 0 && !connection_execute(writer, NEW_FILE_SETTINGS, error)) ||
        !connection_execute(writer, SETTINGS, error) || !schema_migrate(writer, version, error))
        return false;
    database->owes_ballast = true;
    wal_start(&database->wal, writer);
    Error cause;
    if (!room_convert(&database->room, &cause))
        log_fault("the database cannot shrink until a start has rewritten it, and this one could not: %s",
                  cause.message);
    wal_empty(&database->wal);
    return connection_execute(writer, NO_TEMPORARY_FILES, error) &&
           connection_read_integer(writer, "SELECT in_use FROM file_state", &database->left_in_use, error);
}

Database *database_open(const char *path, Error *error) {
    Database *database = malloc(sizeof *database);
    if (!database) {
        error_set(error, ERROR_RESOURCE, "out of memory");
        return NULL;
    }
    *database = (Database){
        .writing = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .reading = PTHREAD_MUTEX_INITIALIZER, .claim = -1};
    FilePath real;
    Error cause;
    if (claim_file(database, path, &real, &cause) && check_log(&real, &cause) &&
        open_writer(database, &real, &cause) &&
        connection_open(&database->reader, real.text, SQLITE_OPEN_READONLY, &cause) &&
        connection_execute(&database->reader, NO_TEMPORARY_FILES, &cause))
        return database;
    error_set(error, cause.kind, "cannot open %s: %s", path, cause.message);
    database_close(database);
    return NULL;
}

void database_close(Database *database) {
    if (!database)
        return;
    connection_close(&database->reader);
    connection_close(&database->writer);
    if (database->owes_ballast)
        room_reserve(&database->room);
    if (database->claim >= 0)
        close(database->claim);
    free(database);
}

const char *database_file_id(const Database *database) {
    return database->file_id.text;
}

bool database_was_left_in_use(const Database *database) {
    return database->left_in_use;
}

/* Emptying the log leaves a stamp in the file that no copy from before this start has. */
bool database_mark_in_use(Database *database, bool in_use, Error *error) {
    Connection *writer = &database->writer;
    const bool marked =
        connection_execute(writer, BEGIN_SYNCED, error) &&
        connection_execute(writer,
                           in_use ? "UPDATE file_state SET in_use = 1" : "UPDATE file_state SET in_use = 0",
                           error) &&
        wal_commit(&database->wal, error);
    connection_roll_back(writer);
    wal_empty(&database->wal);
    return marked;
}

void database_keep_ballast(Database *database, bool keep) {
    pthread_mutex_lock(&database->writing);
    database->keeps_ballast = keep;
    if (keep)
        room_reserve(&database->room);
    else
        room_release(&database->room);
    pthread_mutex_unlock(&database->writing);
}

bool database_read(Database *database, Arena *arena, Statement statement, ResultRows *rows, Error *error) {
    pthread_mutex_lock(&database->reading);
    const bool done = connection_run(&database->reader, arena, &statement, rows, error);
    pthread_mutex_unlock(&database->reading);
    return done;
}

typedef struct {
    const char *beginning;
    const Statement *statements;
    int count;
    Arena *arena;
    ResultRows *rows;
    double arrival;
} Transaction;

/* Time spent waiting for the mutex counts towards the time-out on another program's lock. Otherwise each
 * queued writer would wait that long in turn. */
static bool attempt(Database *database, const Transaction *transaction, Error *error) {
    Connection *writer = &database->writer;
    const Statement *statements = transaction->statements;
    connection_roll_back(writer); /* the last one may have failed for want of memory */
    writer->disk_failed = false;
    sqlite3_busy_timeout(writer->handle,
                         LOCK_TIMEOUT_MS - (int)(1e3 * (clock_seconds() - transaction->arrival)));
    const sqlite3_int64 changes = sqlite3_total_changes64(writer->handle);
    bool done = connection_execute(writer, transaction->beginning, error) &&
                connection_run(writer, transaction->arena, statements, transaction->rows, error);
    for (int i = 1; done && transaction->rows->count && i < transaction->count; i++)
        done = !statements[i].sql ||
               connection_run(writer, transaction->arena, &statements[i], &(ResultRows){0}, error);
    if (done && sqlite3_total_changes64(writer->handle) != changes)
        done = room_allocate(&database->room, error) && wal_commit(&database->wal, error);
    connection_roll_back(writer);
    return done;
}

static void restore_ballast(Database *database) {
    if (database->keeps_ballast)
        room_reserve(&database->room);
}

/* The log may only have reached the end of the disk, or the file may have pages to give back. A second
 * failure has filled the disk again with what it wrote to the log. */
static bool transact(Database *database, Transaction transaction, Error *error) {
    transaction.arrival = clock_seconds();
    pthread_mutex_lock(&database->writing);
    restore_ballast(database);
    bool done = attempt(database, &transaction, error);
    if (!done && database->writer.disk_failed) {
        room_reclaim(&database->room);
        restore_ballast(database);
        if (!(done = attempt(database, &transaction, error)))
            wal_empty(&database->wal);
    }
    pthread_mutex_unlock(&database->writing);
    return done;
}

bool database_write(Database *database, Arena *arena, const Statement *statements, int count,
                    ResultRows *rows, Error *error) {
    return transact(database, (Transaction){BEGIN_SYNCED, statements, count, arena, .rows = rows}, error);
}

bool database_exclusively(Database *database, Arena *arena, bool (*body)(void *context, Error *error),
                          void *context, Error *error) {
    return locked_try(&database->writing, arena, body, context, error);
}

bool database_write_unsynced(Database *database, Arena *arena, Statement statement, ResultRows *rows,
                             Error *error) {
    return transact(database, (Transaction){BEGIN_UNSYNCED, &statement, 1, arena, .rows = rows}, error);
}

/* Where the disk is full, it tries again in the ballast's room, with ever fewer rows. */
static bool delete_rows(Database *database, Arena *arena, const char *beginning, Statement statement,
                        int most, ResultRows *rows, Error *error) {
    char limit[16];
    snprintf(limit, sizeof limit, "%d", most);
    statement.values[PORTION_VALUE] = limit;
    const Transaction transaction = {beginning, &statement, 1, arena, rows, clock_seconds()};
    pthread_mutex_lock(&database->writing);
    bool done = attempt(database, &transaction, error);
    const bool full = !done && database->writer.disk_failed;
    for (; !done && database->writer.disk_failed && most; most /= 2) {
        snprintf(limit, sizeof limit, "%d", most);
        room_release(&database->room);
        wal_empty(&database->wal);
        done = attempt(database, &transaction, error);
    }
    if (full || (done && rows->count && room_is_short(&database->room)))
        room_reclaim(&database->room);
    restore_ballast(database);
    pthread_mutex_unlock(&database->writing);
    return done;
}

bool database_delete(Database *database, Arena *arena, Statement statement, int most, ResultRows *rows,
                     Error *error) {
    return delete_rows(database, arena, BEGIN_SYNCED, statement, most, rows, error);
}

bool database_prune(Database *database, Arena *arena, const char *pruning, double days, int *deleted,
                    Error *error) {
    /* Few, since other writers wait meanwhile. */
    enum { PRUNED_ROWS = 200 };
    const Statement removal = {pruning, {arena_printf(arena, "-%.9f days", days)}};
    ResultRows rows = {0};
    const bool done = delete_rows(database, arena, BEGIN_UNSYNCED, removal, PRUNED_ROWS, &rows, error);
    *deleted = rows.count;
    return done;
}

bool database_read_page(Database *database, Arena *arena, Statement statement, Page *page, ResultRows *rows,
                        Error *error) {
    statement.values[0] = page->cursor;
    statement.values[1] = arena_printf(arena, "%d", page->limit);
    if (!database_read(database, arena, statement, rows, error))
        return false;
    const bool more = rows->count > page->limit;
    rows->count -= more;
    page->cursor = more ? row_at(*rows, rows->count - 1)[0] : NULL;
    return true;
}
