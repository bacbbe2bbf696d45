#include "store/controller_table.h"

#define CONTROLLERS " WHERE kind = 'controller' AND "

static Statement saving_changes(StoredController controller) {
    return (Statement){"REPLACE INTO controller_changes SELECT seq, ?2 FROM documents" CONTROLLERS "id = ?1",
                       {controller.id, controller.changes}};
}

bool controller_insert(Database *database, Arena *arena, StoredController controller, const char *summary,
                       IdempotencyKey idempotency, Error *error) {
    const NewDocument document = {DOCUMENT_CONTROLLER, controller.id, controller.body, summary};
    const Statement statements[] = {documents_insertion(&document), saving_changes(controller),
                                    idempotency_insertion(idempotency, controller.id)};
    return database_write(database, arena, statements, COUNT_OF(statements), &(ResultRows){0}, error);
}

bool controllers_save_changes(Database *database, Arena *arena, const StoredController *controllers,
                              int count, Error *error) {
    Statement *statements = NEW(arena, Statement, 1 + count);
    statements[0].sql = "SELECT 1"; /* no guard */
    for (int i = 0; i < count; i++)
        statements[1 + i] = saving_changes(controllers[i]);
    return database_write(database, arena, statements, 1 + count, &(ResultRows){0}, error);
}

bool controller_next(Database *database, Arena *arena, const char *after, StoredController *controller,
                     Error *error) {
    const Statement select = {
        "SELECT id, body, changes FROM documents JOIN controller_changes USING (seq)" CONTROLLERS
        "id > ?1 ORDER BY id LIMIT 1",
        {after}};
    ResultRows rows;
    if (!database_read(database, arena, select, &rows, error))
        return false;
    *controller =
        rows.count ? (StoredController){rows.cells[0], rows.cells[1], rows.cells[2]} : (StoredController){0};
    return true;
}
