#include "store/job_table.h"

#include "bounds.h"
#include "store/documents.h"

const char *const JOB_STATE_NAMES[JOB_STATE_COUNT] = {"queued", "running", "succeeded", "failed",
                                                      "cancelled"};

#define COLUMNS "seq, id, type, state, created, started, ended, error, pointer"
#define END_AS(state) "UPDATE jobs SET state = '" state "', ended = " SQL_NOW
#define IF_RUNNING " WHERE id = ?1 AND state = 'running'"

enum { RESULT_COLUMN = 9 };

static Job job_at(ResultRows rows, int index) {
    const char **row = row_at(rows, index);
    const JobState state = (JobState)names_find(NAMES(JOB_STATE_NAMES, JOB_STATE_COUNT), row[3]);
    return (Job){row[1], row[2], state,
                 row[4], row[5], row[6],
                 row[7], row[8], rows.width > RESULT_COLUMN ? row[RESULT_COLUMN] : NULL};
}

static bool change(Database *database, Arena *arena, Statement statement, Error *error) {
    return database_write(database, arena, &statement, 1, &(ResultRows){0}, error);
}

static bool explain_missing(const char *id, Error *error) {
    return error_set(error, ERROR_NOT_FOUND, "unknown job '%.64s'; GET /v1/jobs lists them", id);
}

bool job_insert(Database *database, Arena *arena, Job *job, JobInputs inputs, int max_queued, Error *error) {
    Statement *statements = NEW(arena, Statement, 1 + inputs.count);
    statements[0] =
        (Statement){"INSERT INTO jobs (id, type, created) SELECT ?1, ?2, " SQL_NOW
                    " WHERE (SELECT count(*) FROM jobs WHERE state = 'queued') < CAST(?3 AS INTEGER)"
                    " RETURNING " COLUMNS,
                    {job->id, job->type, arena_printf(arena, "%d", max_queued)}};
    for (int i = 0; i < inputs.count; i++) {
        const JobInput *input = &inputs.items[i];
        statements[1 + i] =
            (Statement){"INSERT INTO job_inputs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING",
                        {job->id, input->kind, input->id, input->text}};
    }
    ResultRows rows;
    if (!database_write(database, arena, statements, 1 + inputs.count, &rows, error))
        return false;
    if (!rows.count)
        return error_set(error, ERROR_BUSY, "the queue is full, with %d jobs; wait for some, or cancel them",
                         max_queued);
    *job = job_at(rows, 0);
    return true;
}

bool job_claim(Database *database, Arena *arena, Job *job, Error *error) {
    const Statement claim = {.sql =
                                 "UPDATE jobs SET state = 'running', starts = starts + 1, started = " SQL_NOW
                                 " WHERE seq = (SELECT min(seq) FROM jobs WHERE state = 'queued')"
                                 " RETURNING " COLUMNS};
    ResultRows rows;
    if (!database_write(database, arena, &claim, 1, &rows, error))
        return false;
    *job = rows.count ? job_at(rows, 0) : (Job){0};
    return true;
}

const char *job_input(Database *database, Arena *arena, const char *job, const char *kind, const char *id,
                      Error *error) {
    const Statement select = {"SELECT body FROM job_inputs WHERE job = ?1 AND kind = ?2 AND id = ?3",
                              {job, kind, id}};
    ResultRows rows;
    if (!database_read(database, arena, select, &rows, error))
        return NULL;
    if (rows.count)
        return rows.cells[0];
    error_set(error, ERROR_NOT_FOUND, "the job has no copy of its %s", kind);
    return NULL;
}

bool job_succeed(Database *database, Arena *arena, const char *id, const char *result,
                 const NewDocument *product, Error *error) {
    const Statement statements[] = {
        {END_AS("succeeded") ", result = ?2" IF_RUNNING " RETURNING seq", {id, result}},
        documents_insertion(product)};
    return database_write(database, arena, statements, product->id ? 2 : 1, &(ResultRows){0}, error);
}

bool job_fail(Database *database, Arena *arena, const char *id, const Error *cause, Error *error) {
    const Statement fail = {END_AS("failed") ", error = ?2, pointer = nullif(?3, '')" IF_RUNNING,
                            {id, cause->message, cause->path}};
    return change(database, arena, fail, error);
}

bool job_release(Database *database, Arena *arena, const char *id, Error *error) {
    const Statement release = {
        "UPDATE jobs SET state = 'queued', started = NULL, starts = starts - 1" IF_RUNNING, {id}};
    return change(database, arena, release, error);
}

bool job_cancel(Database *database, Arena *arena, const char *id, Error *error) {
    return change(database, arena, (Statement){END_AS("cancelled") " WHERE id = ?1 AND ended IS NULL", {id}},
                  error);
}

bool job_delete(Database *database, Arena *arena, const char *id, Error *error) {
    const Statement removal = {"DELETE FROM jobs WHERE id = ?1 RETURNING seq", {id}};
    ResultRows rows;
    return database_write(database, arena, &removal, 1, &rows, error) &&
           (rows.count || explain_missing(id, error));
}

bool job_recover(Database *database, Arena *arena, Error *error) {
    const Statement give_up = {END_AS("failed") ", error = 'it was started ' || starts || ' times, and each "
                                                "time the daemon died before it"
                                                " ended; see the log, or try a smaller request' WHERE state "
                                                "= 'running' AND starts >= ?1",
                               {arena_printf(arena, "%d", MAX_JOB_STARTS)}};
    const Statement retry = {.sql =
                                 "UPDATE jobs SET state = 'queued', started = NULL WHERE state = 'running'"};
    return change(database, arena, give_up, error) && change(database, arena, retry, error);
}

bool job_find(Database *database, Arena *arena, const char *id, Job *job, Error *error) {
    ResultRows rows;
    if (!database_read(database, arena,
                       (Statement){"SELECT " COLUMNS ", result FROM jobs WHERE id = ?1", {id}}, &rows, error))
        return false;
    if (!rows.count)
        return explain_missing(id, error);
    *job = job_at(rows, 0);
    return true;
}

Job *job_list(Database *database, Arena *arena, JobState state, Page *page, int *count, Error *error) {
    Statement select = {.sql = "SELECT " COLUMNS " FROM jobs WHERE" PAGE_CLAUSE};
    if (state != JOB_STATE_COUNT)
        select = (Statement){"SELECT " COLUMNS " FROM jobs WHERE state = ?3 AND" PAGE_CLAUSE,
                             {[2] = JOB_STATE_NAMES[state]}};
    ResultRows rows;
    if (!database_read_page(database, arena, select, page, &rows, error))
        return NULL;
    Job *jobs = NEW(arena, Job, rows.count);
    for (int i = 0; i < rows.count; i++)
        jobs[i] = job_at(rows, i);
    *count = rows.count;
    return jobs;
}
