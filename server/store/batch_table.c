#include "store/batch_table.h"

#include "bounds.h"

#define COLUMNS "seq, id, created, size, succeeded, failed, cancelled"
/* By number, which is their order, so that nothing is sorted but the numbers. */
#define ITS_JOBS(which) \
    " WHERE seq IN (SELECT seq FROM batch_jobs JOIN jobs ON id = job WHERE batch = ?1" which ")"

Batch batch_at(Batches batches, int index) {
    const char **row = row_at(batches, index);
    return (Batch){row[1],
                   row[2],
                   cell_int(row[3]),
                   {[JOB_SUCCEEDED] = cell_int(row[4]),
                    [JOB_FAILED] = cell_int(row[5]),
                    [JOB_CANCELLED] = cell_int(row[6])}};
}

int batch_unfinished(const Batch *batch) {
    return batch->size - batch->ended[JOB_SUCCEEDED] - batch->ended[JOB_FAILED] - batch->ended[JOB_CANCELLED];
}

JobState batch_state(const Batch *batch) {
    return batch_unfinished(batch)       ? JOB_RUNNING
           : batch->ended[JOB_FAILED]    ? JOB_FAILED
           : batch->ended[JOB_CANCELLED] ? JOB_CANCELLED
                                         : JOB_SUCCEEDED;
}

static bool explain_missing(const char *id, Error *error) {
    return problem_set(error, PROBLEM_UNKNOWN_BATCH, "unknown batch '%.64s'", id);
}

bool batch_insert(Database *database, Arena *arena, const NewBatch *batch, IdempotencyKey idempotency,
                  int max_queued, Error *error) {
    Statements statements = {0};
    *PUSH(arena, statements) =
        (Statement){"INSERT INTO batches (id, size, created) VALUES (?1, ?2, " SQL_NOW ")",
                    {batch->id, arena_printf(arena, "%d", batch->jobs.count)}};
    *PUSH(arena, statements) = idempotency_insertion(idempotency, batch->id);
    for (int i = 0; i < batch->inputs.count; i++) {
        const JobInput *input = &batch->inputs.items[i];
        *PUSH(arena, statements) = (Statement){"INSERT INTO batch_inputs VALUES (?1, ?2, ?3, ?4)",
                                               {batch->id, input->kind, input->id, input->text}};
    }
    for (int i = 0; i < batch->jobs.count; i++) {
        const NewJob *job = &batch->jobs.items[i];
        job_add_insertion(arena, job, &statements);
        *PUSH(arena, statements) =
            (Statement){"INSERT INTO batch_jobs VALUES (?1, ?2, ?3)", {job->id, batch->id, job->variant}};
    }
    return jobs_insert(database, arena, statements, batch->jobs.count, max_queued, error);
}

bool batch_cancel(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error) {
    const Statement cancel = {CANCEL_JOBS(ITS_JOBS(" AND ended IS NULL" PORTION)), {id}};
    return database_delete(database, arena, cancel, MAX_BATCH_JOBS, changed, error);
}

bool batch_delete(Database *database, Arena *arena, const char *id, Error *error) {
    const Statement removal = {"DELETE FROM jobs" ITS_JOBS(PORTION) " RETURNING seq", {id}};
    for (bool found = false;; found = true) {
        ResultRows rows;
        if (!database_delete(database, arena, removal, MAX_BATCH_JOBS, &rows, error))
            return false;
        if (!rows.count)
            return found || explain_missing(id, error);
    }
}

bool batch_find(Database *database, Arena *arena, const char *id, Batch *batch, Error *error) {
    Batches found;
    if (!database_read(database, arena, (Statement){"SELECT " COLUMNS " FROM batches WHERE id = ?1", {id}},
                       &found, error))
        return false;
    if (!found.count)
        return explain_missing(id, error);
    *batch = batch_at(found, 0);
    return true;
}

bool batch_list(Database *database, Arena *arena, Page *page, Batches *batches, Error *error) {
    const Statement select = {.sql = "SELECT " COLUMNS " FROM batches WHERE" PAGE_CLAUSE};
    return database_read_page(database, arena, select, page, batches, error);
}

bool batch_jobs(Database *database, Arena *arena, const char *id, bool with_results, Jobs *jobs,
                Error *error) {
    const Statement select = {"SELECT " JOB_COLUMNS
                              ", iif(?2 IS NULL, NULL, result) FROM jobs" ITS_JOBS("") " ORDER BY seq",
                              {id, with_results ? "" : NULL}};
    return database_read(database, arena, select, jobs, error);
}
