#include "store/receipts.h"

#include <string.h>

Statement receipt_insertion(Receipt receipt, const char *id) {
    return (Statement){receipt.key ? "INSERT INTO receipts VALUES (?1, ?2, ?3, " SQL_NOW ")" : NULL,
                       {receipt.key, receipt.fingerprint, id}};
}

bool receipt_find(Database *database, Arena *arena, Receipt receipt, const char **id, Error *error) {
    const Statement select = {"SELECT id, fingerprint FROM receipts WHERE key = ?1", {receipt.key}};
    ResultRows rows;
    if (!database_read(database, arena, select, &rows, error))
        return false;
    *id = rows.count ? rows.cells[0] : NULL;
    return !rows.count || strcmp(rows.cells[1], receipt.fingerprint) == 0 || receipt_refuse_reuse(error);
}

bool receipt_refuse_reuse(Error *error) {
    return error_set(error, ERROR_INVALID,
                     "this Idempotency-Key came with a different request; use a new key");
}

bool receipts_prune(Database *database, Arena *arena, double days, int *deleted, Error *error) {
    return database_prune(database, arena, PRUNING("receipts", "created"), days, deleted, error);
}
