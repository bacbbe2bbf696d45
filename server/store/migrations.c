#include "store/migrations.h"

#include "base/names.h"

/* Bulky columns come last in each table, where SQLite can read the others without touching them. */
const char *const MIGRATIONS[] = {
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
};

const int SCHEMA_VERSION = COUNT_OF(MIGRATIONS);
