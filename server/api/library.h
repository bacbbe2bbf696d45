/* Where a request finds the documents that it names: the store, or a job's own copies. */
#pragma once

#include "common/text.h"
#include "format/fields.h"

typedef enum {
    DOCUMENT_SYSTEM,
    DOCUMENT_DATASET,
    DOCUMENT_MODEL,
    DOCUMENT_CONTROLLER,
    DOCUMENT_POLICY,
    DOCUMENT_KIND_COUNT
} DocumentKind;

extern const char *const DOCUMENT_KIND_NAMES[DOCUMENT_KIND_COUNT];
extern const char *const DOCUMENT_KIND_PLURALS[DOCUMENT_KIND_COUNT];

/* Read-only, and may be shared between threads. */
typedef struct {
    const char *text;
    const cJSON *json;
} Document;

/* A NULL text stands for an error that is already set. */
bool document_parse(Arena *arena, const char *text, Document *document, Error *error);

typedef struct {
    /* The document lasts as long as the arena. */
    bool (*find)(void *context, Arena *arena, DocumentKind kind, const char *id, Document *document,
                 Error *error);
    void *context;
} Library;

/* A checked document, ready for the store. */
typedef struct {
    DocumentKind kind;
    const char *id;
    const char *text;    /* a JSON object, without the id */
    const char *summary; /* the same less its bulk, for lists */
} NewDocument;

/* For an id that names nothing. `closest` may be NULL. Returns false. */
bool refuse_unknown(DocumentKind kind, const char *id, const char *closest, Error *error);

/* Reads a name or id, or else a document given inline, with `read`. */
bool library_read(Reading in, const Library *library, DocumentKind kind, FieldReader *read, void *value);

/* A random id, such as "model_3f9a0c51d2e87b46". */
const char *new_id(Arena *arena, const char *prefix);

/* A document as it is stored. Of its members, the summary keeps those that `summarised` names. */
NewDocument new_document(Arena *arena, DocumentKind kind, const char *id, const cJSON *json,
                         Names summarised);
