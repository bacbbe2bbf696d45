#include "store/migrations.h"

#include <stdio.h>

#include "base/names.h"

enum { APPLICATION_ID = 0x434f5354 /* "COST" */ };

/* Step i takes a file from user_version i to i + 1. Add steps, and change none: tests/fixtures has their
 * files. Bulky columns come last in each table, where SQLite can read the others without touching them. */
static const char *const MIGRATIONS[] = {
    "CREATE TABLE documents ("
    "  seq INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  kind TEXT NOT NULL,"
    "  id TEXT NOT NULL,"
    "  built_in INTEGER NOT NULL DEFAULT 0,"
    "  created TEXT NOT NULL,"
    "  summary TEXT NOT NULL,"
    "  body TEXT NOT NULL,"
    "  UNIQUE (kind, id));"
    "CREATE INDEX documents_by_kind ON documents (kind, seq);"

    "CREATE TABLE controller_changes ("
    "  seq INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE,"
    "  changes TEXT NOT NULL);"

    "CREATE TABLE jobs ("
    "  seq INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  id TEXT NOT NULL UNIQUE,"
    "  type TEXT NOT NULL,"
    "  state TEXT NOT NULL DEFAULT 'queued',"
    "  starts INTEGER NOT NULL DEFAULT 0,"
    "  created TEXT NOT NULL,"
    "  started TEXT,"
    "  ended TEXT,"
    "  error TEXT,"
    "  pointer TEXT,"
    "  result TEXT);"
    "CREATE INDEX jobs_by_state ON jobs (state, seq);"

    /* An unfinished job's request, and its own copy of each document that the request names. */
    "CREATE TABLE job_inputs ("
    "  job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,"
    "  kind TEXT NOT NULL,"
    "  id TEXT NOT NULL,"
    "  body TEXT NOT NULL,"
    "  PRIMARY KEY (job, kind, id));"
    "CREATE TRIGGER drop_job_inputs AFTER UPDATE OF ended ON jobs WHEN new.ended IS NOT NULL"
    "  BEGIN DELETE FROM job_inputs WHERE job = new.id; END;",

    "CREATE TABLE receipts ("
    "  key TEXT PRIMARY KEY,"
    "  fingerprint TEXT NOT NULL,"
    "  id TEXT NOT NULL,"
    "  created TEXT NOT NULL);"
    "CREATE INDEX receipts_by_age ON receipts (created);"
    "CREATE INDEX jobs_by_end ON jobs (ended) WHERE ended IS NOT NULL;",

    "CREATE TABLE identity (id TEXT NOT NULL);"
    "INSERT INTO identity VALUES (lower(hex(randomblob(8))));"

    "CREATE TABLE batches ("
    "  seq INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  id TEXT NOT NULL UNIQUE,"
    "  created TEXT NOT NULL,"
    "  size INTEGER NOT NULL,"
    "  succeeded INTEGER NOT NULL DEFAULT 0,"
    "  failed INTEGER NOT NULL DEFAULT 0,"
    "  cancelled INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE batch_jobs ("
    "  job TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,"
    "  batch TEXT NOT NULL REFERENCES batches (id),"
    "  variant TEXT NOT NULL);"
    "CREATE INDEX batch_jobs_by_batch ON batch_jobs (batch);"
    /* What an unfinished batch's jobs share. */
    "CREATE TABLE batch_inputs ("
    "  batch TEXT NOT NULL REFERENCES batches (id) ON DELETE CASCADE,"
    "  kind TEXT NOT NULL,"
    "  id TEXT NOT NULL,"
    "  body TEXT NOT NULL,"
    "  PRIMARY KEY (batch, kind, id));"
    "CREATE TRIGGER count_ending AFTER UPDATE OF ended ON jobs WHEN old.ended IS NULL AND new.ended IS NOT "
    "NULL"
    "  BEGIN UPDATE batches SET succeeded = succeeded + (new.state = 'succeeded'),"
    "    failed = failed + (new.state = 'failed'), cancelled = cancelled + (new.state = 'cancelled')"
    "    WHERE id = (SELECT batch FROM batch_jobs WHERE job = new.id); END;"
    "CREATE TRIGGER drop_batch_inputs AFTER UPDATE ON batches"
    "  WHEN new.succeeded + new.failed + new.cancelled = new.size"
    "  BEGIN DELETE FROM batch_inputs WHERE batch = new.id; END;"
    "CREATE TRIGGER drop_empty_batch AFTER DELETE ON batch_jobs"
    "  WHEN NOT EXISTS (SELECT 1 FROM batch_jobs WHERE batch = old.batch)"
    "  BEGIN DELETE FROM batches WHERE id = old.batch; END;",

    /* count(*) would walk the whole queue for each job that joins it. */
    "CREATE TABLE job_counts (state TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;"
    "INSERT INTO job_counts SELECT column1, (SELECT count(*) FROM jobs WHERE state = column1)"
    "  FROM (VALUES ('queued'), ('running'), ('succeeded'), ('failed'), ('cancelled'));"
    "CREATE TRIGGER count_new_job AFTER INSERT ON jobs"
    "  BEGIN UPDATE job_counts SET count = count + 1 WHERE state = new.state; END;"
    "CREATE TRIGGER count_deleted_job AFTER DELETE ON jobs"
    "  BEGIN UPDATE job_counts SET count = count - 1 WHERE state = old.state; END;"
    "CREATE TRIGGER count_changed_job AFTER UPDATE OF state ON jobs"
    "  BEGIN UPDATE job_counts SET count = count + (state = new.state) - (state = old.state); END;",

    /* What a controller remembered after so many steps, as numbers that strtod() reads. */
    "CREATE TABLE controller_memories ("
    "  seq INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE,"
    "  steps INTEGER NOT NULL,"
    "  numbers TEXT NOT NULL);",

    /* See database_was_left_in_use() and wal.h. */
    "CREATE TABLE file_state ("
    "  in_use INTEGER NOT NULL,"
    "  stamp TEXT NOT NULL);"
    "INSERT INTO file_state VALUES (0, hex(randomblob(8)) || '.');",

    /* See jobs/source.h. A further column of jobs would lie behind the result. */
    "CREATE TABLE job_sources ("
    "  job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,"
    "  source TEXT NOT NULL);",
};

bool schema_version(Connection *connection, int *version, Error *error) {
    int application, tables;
    if (!connection_read_integer(connection, "PRAGMA application_id", &application, error) ||
        !connection_read_integer(connection, "PRAGMA user_version", version, error) ||
        !connection_read_integer(connection, "SELECT count(*) FROM sqlite_schema", &tables, error))
        return false;
    if (*version < 0 || (application != APPLICATION_ID && (tables || *version)))
        return error_set(error, ERROR_CONFLICT, "it is another program's database; choose another --db");
    return *version <= COUNT_OF(MIGRATIONS) ||
           error_set(error, ERROR_CONFLICT,
                     "it is from a newer costate (schema %d; this one knows up to %d); upgrade costate",
                     *version, COUNT_OF(MIGRATIONS));
}

bool schema_migrate(Connection *connection, int version, Error *error) {
    for (; version < COUNT_OF(MIGRATIONS); version++) {
        char stamp[128];
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                 APPLICATION_ID, version + 1);
        if (!connection_execute(connection, "BEGIN IMMEDIATE", error) ||
            !connection_execute(connection, MIGRATIONS[version], error) ||
            !connection_execute(connection, stamp, error))
            return false;
    }
    return true;
}

/* No stored text has a zero byte. SQLite checks only the pages' structure, and so misses the last page of a
 * long value being wiped or overwritten. */
#define HAS_ZERO(column, table) "SELECT 1 FROM " table " WHERE instr(CAST(" column " AS BLOB), x'00')"

bool schema_check(Connection *connection, Error *error) {
    static const char *const SIGNS_OF_DAMAGE[] = {
        "SELECT 1 FROM pragma_integrity_check WHERE integrity_check != 'ok'",
        "SELECT 1 FROM pragma_foreign_key_check", HAS_ZERO("body", "documents"), HAS_ZERO("result", "jobs")};
    int version, damaged = 0;
    if (!schema_version(connection, &version, error))
        return false;
    for (int i = 0; version && !damaged && i < COUNT_OF(SIGNS_OF_DAMAGE); i++)
        if (!connection_read_integer(connection, SIGNS_OF_DAMAGE[i], &damaged, error))
            return false;
    return !damaged || connection_explain_damage(error);
}

bool schema_mark_copy(Connection *connection, Error *error) {
    int present;
    return connection_read_integer(connection, "SELECT 1 FROM sqlite_schema WHERE name = 'file_state'",
                                   &present, error) &&
           (!present || connection_execute(connection, "UPDATE file_state SET in_use = 0", error));
}
