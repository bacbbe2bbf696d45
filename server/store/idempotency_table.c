#include "store/idempotency_table.h"

#include <string.h>

#include "common/problem.h"

Statement idempotency_insertion(IdempotencyKey idempotency, const char *id) {
    return (Statement){idempotency.key ? "INSERT INTO receipts VALUES (?1, ?2, ?3, " SQL_NOW ")" : NULL,
                       {idempotency.key, idempotency.fingerprint, id}};
}

bool idempotency_find(Database *database, Arena *arena, IdempotencyKey idempotency, const char **id,
                      Error *error) {
    const Statement select = {"SELECT id, fingerprint FROM receipts WHERE key = ?1", {idempotency.key}};
    ResultRows rows;
    if (!database_read(database, arena, select, &rows, error))
        return false;
    *id = rows.count ? rows.cells[0] : NULL;
    return !rows.count || strcmp(rows.cells[1], idempotency.fingerprint) == 0 ||
           strcmp(rows.cells[1], idempotency.old_fingerprint) == 0 || idempotency_refuse_reuse(error);
}

bool idempotency_refuse_reuse(Error *error) {
    return problem_set(error, PROBLEM_KEY_REUSED,
                       "this Idempotency-Key came with a different request; use a new key");
}

bool idempotency_prune(Database *database, Arena *arena, double days, int *deleted, Error *error) {
    return database_prune(database, arena, PRUNING("receipts", "created"), days, deleted, error);
}
