/* The stored systems, data sets and models. */
#pragma once

#include "store/cache.h"
#include "store/idempotency_table.h"

typedef struct {
    Database *database;
    Cache cache;
} Store;

bool store_open(Store *store, const char *path, Error *error);
void store_close(Store *store);

Library store_library(Store *store);

/* Writes the built-in systems, or brings them up to date. A user's system of the same name stays. */
bool documents_install(Store *store, Arena *arena, const NewDocument *documents, int count, Error *error);
bool documents_add(Store *store, Arena *arena, const NewDocument *document, IdempotencyKey idempotency,
                   Error *error);
/* The statement behind documents_add(), for use in a larger transaction. */
Statement documents_insertion(const NewDocument *document);
/* After that, makes a model name the job that trained it. It does nothing for other kinds. */
Statement documents_job_note(const NewDocument *document, const char *job);
bool documents_put(Store *store, Arena *arena, const NewDocument *document, bool *created, Error *error);
bool documents_delete(Store *store, Arena *arena, DocumentKind kind, const char *id, Error *error);

bool documents_find(Store *store, Arena *arena, DocumentKind kind, const char *id, NewDocument *document,
                    Error *error);

typedef struct {
    const char *id, *created, *summary;
    bool built_in;
} DocumentListing;

DocumentListing *documents_list(Store *store, Arena *arena, DocumentKind kind, Page *page, int *count,
                                Error *error);
