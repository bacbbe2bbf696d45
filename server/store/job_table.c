#include "store/job_table.h"

#include <stdio.h>
#include <string.h>

#include "bounds.h"
#include "store/documents.h"

const char *const JOB_STATE_NAMES[JOB_STATE_COUNT] = {"queued", "running", "succeeded", "failed",
                                                      "cancelled"};

#define IF_RUNNING " WHERE id = ?1 AND state = 'running' RETURNING " JOB_COLUMNS

enum { RESULT_COLUMN = 12 };

/* The column "pointer" has the error's type and then its path, which is empty or begins with a slash. Version
 * 0.1.0 stored only the path. */
static ProblemId error_type_in(const char *cell) {
    char uri[64] = "";
    if (cell)
        snprintf(uri, sizeof uri, "%.*s", (int)strcspn(cell, "/"), cell);
    return *uri ? problem_find(uri) : PROBLEM_FAILED;
}

Job job_at(Jobs rows, int index) {
    const char **row = row_at(rows, index);
    const JobState state = (JobState)names_find(NAMES(JOB_STATE_NAMES, JOB_STATE_COUNT), row[3]);
    return (Job){row[1],
                 row[2],
                 state,
                 row[4],
                 row[5],
                 row[6],
                 row[7],
                 row[8] ? strchr(row[8], '/') : NULL,
                 error_type_in(row[8]),
                 row[9],
                 row[10],
                 row[11],
                 rows.width > RESULT_COLUMN ? row[RESULT_COLUMN] : NULL};
}

static bool explain_missing(const char *id, Error *error) {
    return problem_set(error, PROBLEM_UNKNOWN_JOB, "unknown job '%.64s'", id);
}

void job_add_insertion(Arena *arena, const NewJob *job, Statements *statements) {
    *PUSH(arena, *statements) = (Statement){
        "INSERT INTO jobs (id, type, created) VALUES (?1, ?2, " SQL_NOW ")", {job->id, job->type}};
    *PUSH(arena, *statements) =
        (Statement){"INSERT INTO job_sources VALUES (last_insert_rowid(), ?1)", {job->source}};
    for (int i = 0; i < job->inputs.count; i++) {
        const JobInput *input = &job->inputs.items[i];
        *PUSH(arena, *statements) =
            (Statement){"INSERT INTO job_inputs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING",
                        {job->id, input->kind, input->id, input->text}};
    }
}

bool jobs_insert(Database *database, Arena *arena, Statements statements, int count, int max_queued,
                 Error *error) {
    if (count > max_queued)
        return error_set(error, ERROR_TOO_LARGE,
                         "the queue holds only %d jobs; post fewer, or raise --max-queue", max_queued);
    Statement *guarded = RESERVE(arena, Statement, 1 + statements.count);
    guarded[0] = (Statement){
        "SELECT 1 WHERE (SELECT count FROM job_counts WHERE state = 'queued') <= CAST(?1 AS INTEGER)",
        {arena_printf(arena, "%d", max_queued - count)}};
    memcpy(guarded + 1, statements.items, (size_t)statements.count * sizeof *guarded);
    ResultRows room;
    return database_write(database, arena, guarded, 1 + statements.count, &room, error) &&
           (room.count ||
            error_set(error, ERROR_BUSY, "the queue is full, at %d jobs; wait for some, or cancel them",
                      max_queued));
}

bool job_insert(Database *database, Arena *arena, const NewJob *job, IdempotencyKey idempotency,
                int max_queued, Error *error) {
    Statements statements = {0};
    job_add_insertion(arena, job, &statements);
    *PUSH(arena, statements) = idempotency_insertion(idempotency, job->id);
    return jobs_insert(database, arena, statements, 1, max_queued, error);
}

bool job_inputs(Database *database, Arena *arena, const char *id, JobInputs *inputs, Error *error) {
    const Statement select = {
        "SELECT own.kind, own.id, ifnull(shared.body, own.body) FROM job_inputs AS own"
        " LEFT JOIN batch_inputs AS shared ON shared.batch = (SELECT batch FROM batch_jobs WHERE job = ?1)"
        " AND shared.kind = own.kind AND shared.id = own.id WHERE own.job = ?1",
        {id}};
    ResultRows rows;
    if (!database_read(database, arena, select, &rows, error))
        return false;
    *inputs = (JobInputs){0};
    for (int i = 0; i < rows.count; i++)
        *PUSH(arena, *inputs) = (JobInput){row_at(rows, i)[0], row_at(rows, i)[1], row_at(rows, i)[2]};
    return true;
}

bool job_claim(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error) {
    const Statement claim = {"UPDATE jobs SET state = 'running', starts = starts + 1, started = " SQL_NOW
                             " WHERE +state = 'queued' AND id = ifnull(?1,"
                             " (SELECT id FROM jobs WHERE state = 'queued' ORDER BY seq LIMIT 1))"
                             " RETURNING " JOB_COLUMNS,
                             {id}};
    return database_write_unsynced(database, arena, claim, changed, error);
}

bool job_succeed(Database *database, Arena *arena, const char *id, const char *result,
                 const NewDocument *product, Jobs *changed, Error *error) {
    const Statement statements[] = {{END_JOBS_AS("succeeded") ", result = ?2" IF_RUNNING, {id, result}},
                                    documents_insertion(product),
                                    documents_job_note(product, id)};
    return database_write(database, arena, statements, product->id ? COUNT_OF(statements) : 1, changed,
                          error);
}

bool job_fail(Database *database, Arena *arena, const char *id, const Error *cause, Jobs *changed,
              Error *error) {
    const Statement fail = {END_JOBS_AS("failed") ", error = ?2, pointer = ?3 || ?4" IF_RUNNING,
                            {id, cause->message, PROBLEM_TYPES[problem_of(cause)].uri, cause->path}};
    return database_write(database, arena, &fail, 1, changed, error);
}

bool job_release(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error) {
    const Statement release = {
        "UPDATE jobs SET state = 'queued', started = NULL, starts = starts - 1" IF_RUNNING, {id}};
    return database_write_unsynced(database, arena, release, changed, error);
}

#define IF_SPENT(then, otherwise) "iif(starts >= CAST(?2 AS INTEGER), " then ", " otherwise ")"
#define SPENT_ERROR \
    "'it was started ' || starts || ' times, and each time its process died; try a smaller request'"

bool job_retry(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error) {
    char most[16];
    snprintf(most, sizeof most, "%d", MAX_JOB_STARTS);
    // clang-format off
    const Statement retry = {
        "UPDATE jobs SET state = " IF_SPENT("'failed'", "'queued'") ", started = " IF_SPENT("started", "NULL")
        ", ended = " IF_SPENT(SQL_NOW, "NULL") ", error = " IF_SPENT(SPENT_ERROR, "NULL")
        ", pointer = " IF_SPENT("?3", "NULL")
        " WHERE state = 'running' AND id = ifnull(?1, id) RETURNING " JOB_COLUMNS,
        {id, most, PROBLEM_TYPES[PROBLEM_CRASHED].uri}};
    // clang-format on
    return database_write(database, arena, &retry, 1, changed, error);
}

bool job_cancel(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error) {
    const Statement cancel = {CANCEL_JOBS(" WHERE id = ?1"), {id}};
    return database_delete(database, arena, cancel, 1, changed, error);
}

bool job_delete(Database *database, Arena *arena, const char *id, Error *error) {
    const Statement removal = {"DELETE FROM jobs WHERE id = ?1 RETURNING seq", {id}};
    ResultRows rows;
    return database_delete(database, arena, removal, 1, &rows, error) &&
           (rows.count || explain_missing(id, error));
}

bool jobs_prune(Database *database, Arena *arena, double days, int *deleted, Error *error) {
    return database_prune(database, arena, PRUNING("jobs", "ended"), days, deleted, error);
}

bool job_find(Database *database, Arena *arena, const char *id, Job *job, Error *error) {
    ResultRows rows;
    if (!database_read(database, arena,
                       (Statement){"SELECT " JOB_COLUMNS ", result FROM jobs WHERE id = ?1", {id}}, &rows,
                       error))
        return false;
    if (!rows.count)
        return explain_missing(id, error);
    *job = job_at(rows, 0);
    return true;
}

bool job_list(Database *database, Arena *arena, JobState state, Page *page, Jobs *jobs, Error *error) {
    Statement select = {.sql = "SELECT " JOB_COLUMNS " FROM jobs WHERE" PAGE_CLAUSE};
    if (state != JOB_STATE_COUNT)
        select = (Statement){"SELECT " JOB_COLUMNS " FROM jobs WHERE state = ?3 AND" PAGE_CLAUSE,
                             {[2] = JOB_STATE_NAMES[state]}};
    return database_read_page(database, arena, select, page, jobs, error);
}

bool job_count(Database *database, Arena *arena, JobState state, long long last, int *count, Error *error) {
    const Statement select = {
        "SELECT count - (SELECT count(*) FROM jobs WHERE state = ?1 AND seq > CAST(?2 AS INTEGER))"
        " FROM job_counts WHERE state = ?1",
        {JOB_STATE_NAMES[state], arena_printf(arena, "%lld", last)}};
    ResultRows rows;
    if (!database_read(database, arena, select, &rows, error))
        return false;
    *count = cell_int(rows.cells[0]);
    return true;
}

bool job_next_queued(Database *database, Arena *arena, long long *last, Names *ids, Error *error) {
    const Statement select = {"SELECT id, seq FROM jobs WHERE state = 'queued' AND seq > CAST(?1 AS INTEGER)"
                              " ORDER BY seq LIMIT 1000",
                              {arena_printf(arena, "%lld", *last)}};
    ResultRows rows;
    if (!database_read(database, arena, select, &rows, error))
        return false;
    *ids = (Names){rows.cells, (size_t)rows.width * sizeof *rows.cells, rows.count};
    if (rows.count)
        *last = strtoll(row_at(rows, rows.count - 1)[1], NULL, 10);
    return true;
}

bool job_stream_name(Database *database, Arena *arena, const char **name, Error *error) {
    ResultRows rows;
    if (!database_read(database, arena, (Statement){.sql = "SELECT 'costate_' || id FROM identity"}, &rows,
                       error))
        return false;
    *name = rows.cells[0];
    return true;
}
