#include "store/controller_table.h"

#define CONTROLLERS " WHERE kind = 'controller' AND "

static Statement saving_changes(StoredController controller) {
    return (Statement){"REPLACE INTO controller_changes SELECT seq, ?2 FROM documents" CONTROLLERS "id = ?1",
                       {controller.id, controller.changes}};
}

static Statement saving_memory(StoredController controller) {
    return (Statement){"REPLACE INTO controller_memories SELECT seq, ?2, ?3 FROM documents" CONTROLLERS
                       "id = ?1",
                       {controller.id, controller.steps, controller.memory}};
}

bool controller_insert(Database *database, Arena *arena, StoredController controller, const char *summary,
                       IdempotencyKey idempotency, Error *error) {
    const NewDocument document = {DOCUMENT_CONTROLLER, controller.id, controller.body, summary};
    const Statement statements[] = {documents_insertion(&document), saving_changes(controller),
                                    idempotency_insertion(idempotency, controller.id)};
    return database_write(database, arena, statements, COUNT_OF(statements), &(ResultRows){0}, error);
}

bool controllers_save(Database *database, Arena *arena, const StoredController *controllers, int count,
                      Error *error) {
    Statement *statements = NEW(arena, Statement, 1 + 2 * count);
    statements[0].sql = "SELECT 1"; /* no guard */
    for (int i = 0; i < count; i++) {
        statements[1 + 2 * i] = saving_memory(controllers[i]);
        if (controllers[i].changes)
            statements[2 + 2 * i] = saving_changes(controllers[i]);
    }
    return database_write(database, arena, statements, 1 + 2 * count, &(ResultRows){0}, error);
}

bool controller_next(Database *database, Arena *arena, const char *after, StoredController *controller,
                     Error *error) {
    const Statement select = {
        "SELECT id, body, changes, steps, numbers FROM documents JOIN controller_changes USING (seq)"
        " LEFT JOIN controller_memories USING (seq)" CONTROLLERS "id > ?1 ORDER BY id LIMIT 1",
        {after}};
    ResultRows rows;
    if (!database_read(database, arena, select, &rows, error))
        return false;
    *controller = rows.count ? (StoredController){rows.cells[0], rows.cells[1], rows.cells[2], rows.cells[3],
                                                  rows.cells[4]}
                             : (StoredController){0};
    return true;
}
