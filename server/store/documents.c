#include "store/documents.h"

#include "common/problem.h"

#define INSERT(built_in)                                                 \
    "INSERT INTO documents (kind, id, summary, body, built_in, created)" \
    " VALUES (?1, ?2, ?3, ?4, " #built_in ", " SQL_NOW ") ON CONFLICT DO "

bool store_open(Store *store, const char *path, Error *error) {
    *store = (Store){database_open(path, error), {.lock = PTHREAD_MUTEX_INITIALIZER}};
    return store->database != NULL;
}

void store_close(Store *store) {
    cache_clear(&store->cache);
    database_close(store->database);
}

static Statement about_id(const char *sql, DocumentKind kind, const char *id) {
    return (Statement){sql, {DOCUMENT_KIND_NAMES[kind], id}};
}

static Statement about_document(const char *sql, const NewDocument *document) {
    return (Statement){
        sql, {DOCUMENT_KIND_NAMES[document->kind], document->id, document->summary, document->text}};
}

static void explain_missing(Store *store, Arena *arena, DocumentKind kind, const char *id, Error *error) {
    const char *closest = NULL;
    const Statement names = {.sql = "SELECT id FROM documents WHERE kind = 'system' LIMIT 1000"};
    ResultRows rows;
    if (kind == DOCUMENT_SYSTEM && database_read(store->database, arena, names, &rows, error))
        closest = names_closest(NAMES(rows.cells, rows.count), id);
    refuse_unknown(kind, id, closest, error);
}

bool documents_find(Store *store, Arena *arena, DocumentKind kind, const char *id, NewDocument *document,
                    Error *error) {
    const Statement select =
        about_id("SELECT body, summary FROM documents WHERE kind = ?1 AND id = ?2", kind, id);
    ResultRows rows;
    if (!database_read(store->database, arena, select, &rows, error))
        return false;
    if (rows.count)
        *document = (NewDocument){kind, id, rows.cells[0], rows.cells[1]};
    else
        explain_missing(store, arena, kind, id, error);
    return rows.count > 0;
}

static bool find_cached(void *context, Arena *arena, DocumentKind kind, const char *id, Document *document,
                        Error *error) {
    Store *store = context;
    unsigned long version;
    NewDocument stored;
    return cache_find(&store->cache, arena, kind, id, document, &version) ||
           (documents_find(store, arena, kind, id, &stored, error) &&
            cache_parse(&store->cache, arena, &stored, version, document, error));
}

Library store_library(Store *store) {
    return (Library){find_cached, store};
}

bool documents_install(Store *store, Arena *arena, const NewDocument *documents, int count, Error *error) {
    Statement *statements = NEW(arena, Statement, count);
    for (int i = 0; i < count; i++) /* backwards, since lists show the newest first */
        statements[count - 1 - i] = about_document(
            INSERT(1) "UPDATE SET summary = iif(built_in, ?3, summary), body = iif(built_in, ?4, body)"
                      " RETURNING seq",
            &documents[i]);
    return database_write(store->database, arena, statements, count, &(ResultRows){0}, error);
}

Statement documents_insertion(const NewDocument *document) {
    return about_document(INSERT(0) "NOTHING RETURNING seq", document);
}

Statement documents_job_note(const NewDocument *document, const char *job) {
    static const char NOTE[] = "UPDATE documents SET summary = json_set(summary, '$.job', ?3),"
                               " body = json_set(body, '$.job', ?3) WHERE kind = ?1 AND id = ?2";
    return (Statement){document->kind == DOCUMENT_MODEL ? NOTE : NULL,
                       {DOCUMENT_KIND_NAMES[document->kind], document->id, job}};
}

/* Runs a statement that returns a row if it took effect. */
static bool change(Store *store, Arena *arena, Statement statement, bool *changed, Error *error) {
    ResultRows rows = {0};
    const bool done = database_write(store->database, arena, &statement, 1, &rows, error);
    *changed = rows.count > 0;
    return done;
}

static bool refuse_taken(const char *name, Error *error) {
    problem_set(error, PROBLEM_NAME_TAKEN, "the name '%s' is taken", name);
    return error_in_field(error, "name");
}

bool documents_add(Store *store, Arena *arena, const NewDocument *document, IdempotencyKey idempotency,
                   Error *error) {
    const Statement statements[] = {documents_insertion(document),
                                    idempotency_insertion(idempotency, document->id)};
    ResultRows added;
    return database_write(store->database, arena, statements, COUNT_OF(statements), &added, error) &&
           (added.count || refuse_taken(document->id, error));
}

static bool refuse_built_in(const char *id, Error *error) {
    return problem_set(error, PROBLEM_BUILT_IN,
                       "'%s' is built in and read-only; store a copy under another name", id);
}

bool documents_put(Store *store, Arena *arena, const NewDocument *document, bool *created, Error *error) {
    if (!change(store, arena, documents_insertion(document), created, error))
        return false;
    if (*created)
        return true;
    const Statement replace = about_document(
        INSERT(0) "UPDATE SET summary = ?3, body = ?4 WHERE NOT built_in RETURNING seq", document);
    bool replaced;
    if (!change(store, arena, replace, &replaced, error))
        return false;
    cache_clear(&store->cache);
    return replaced || refuse_built_in(document->id, error);
}

bool documents_delete(Store *store, Arena *arena, DocumentKind kind, const char *id, Error *error) {
    const Statement removal = about_id(
        "DELETE FROM documents WHERE kind = ?1 AND id = ?2 AND NOT built_in RETURNING seq", kind, id);
    ResultRows deleted;
    if (!database_delete(store->database, arena, removal, 1, &deleted, error))
        return false;
    if (!deleted.count)
        return documents_find(store, arena, kind, id, &(NewDocument){0}, error) && refuse_built_in(id, error);
    cache_clear(&store->cache);
    return true;
}

DocumentListing *documents_list(Store *store, Arena *arena, DocumentKind kind, Page *page, int *count,
                                Error *error) {
    const Statement select = {
        "SELECT seq, id, created, summary, built_in FROM documents WHERE kind = ?3 AND" PAGE_CLAUSE,
        {[2] = DOCUMENT_KIND_NAMES[kind]}};
    ResultRows rows;
    if (!database_read_page(store->database, arena, select, page, &rows, error))
        return NULL;
    DocumentListing *listings = NEW(arena, DocumentListing, rows.count);
    for (int i = 0; i < rows.count; i++) {
        const char **row = row_at(rows, i);
        listings[i] = (DocumentListing){row[1], row[2], row[3], .built_in = *row[4] == '1'};
    }
    *count = rows.count;
    return listings;
}
