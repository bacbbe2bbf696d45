#include "http/document_routes.h"

#include "api/dataset.h"
#include "api/model.h"
#include "api/system.h"
#include "common/csv_export.h"
#include "common/json_write.h"
#include "format/csv_read.h"
#include "format/interpret.h"
#include "http/idempotency.h"

static void write_with_id(Text *out, const char *id, const char *members) {
    json_begin_object(out, NULL);
    json_string(out, "id", id);
    json_merge(out, members);
    json_end_object(out);
}

bool list_documents(Exchange *exchange, Error *error) {
    const DocumentKind kind = exchange->route->kind;
    Page page = exchange_page(exchange);
    int count;
    const DocumentListing *listings =
        documents_list(&exchange->service->store, exchange->arena, kind, &page, &count, error);
    if (!listings)
        return false;
    Text *out = &exchange->reply;
    exchange_begin_list(exchange);
    for (const DocumentListing *listing = listings; listing < listings + count; listing++) {
        json_begin_object(out, NULL);
        json_string(out, "id", listing->id);
        json_merge(out, listing->summary);
        json_string(out, "created", listing->created);
        if (kind == DOCUMENT_SYSTEM)
            json_bool(out, "built_in", listing->built_in);
        json_end_object(out);
    }
    exchange_end_list(exchange, page);
    return true;
}

bool get_document(Exchange *exchange, Error *error) {
    const DocumentKind kind = exchange->route->kind;
    NewDocument stored;
    if (!documents_find(&exchange->service->store, exchange->arena, kind, exchange->id, &stored, error))
        return false;
    const char *text = stored.text;
    if (kind == DOCUMENT_DATASET && exchange_choose_csv(exchange)) {
        Document dataset;
        if (!document_parse(exchange->arena, text, &dataset, error))
            return false;
        export_dataset(&exchange->reply, dataset.json);
    } else if (kind == DOCUMENT_MODEL) {
        text_add(&exchange->reply, text); /* a model is a file to keep: just what was posted or trained */
    } else {
        write_with_id(&exchange->reply, exchange->id, text);
    }
    return true;
}

static bool prepare_dataset(Exchange *exchange, NewDocument *document, Error *error) {
    const char *charset = exchange_csv_charset(exchange);
    const Query *query = &exchange->query;
    const Conventions conventions = {query->decimal_mark, query->date_order, query->clock_form};
    Arena *arena = exchange->arena;
    Dataset dataset = {0};
    if (charset) {
        if (!csv_read(arena, exchange->body.bytes, exchange->body.size, charset, &dataset.sheet, error))
            return false;
    } else {
        const Reading in = exchange_json(exchange, error);
        if (!in.json || !read_dataset(in, &dataset))
            return false;
    }
    if (query->name)
        dataset.name = query->name;
    if (!sheet_interpret(arena, &dataset.sheet, conventions, error))
        return false;
    *document = dataset_prepare(arena, &dataset);
    return true;
}

static bool prepare(Exchange *exchange, NewDocument *document, Error *error) {
    const DocumentKind kind = exchange->route->kind;
    if (kind == DOCUMENT_DATASET)
        return prepare_dataset(exchange, document, error);
    const Reading in = exchange_json(exchange, error);
    if (!in.json)
        return false;
    return kind == DOCUMENT_SYSTEM ? system_prepare(in, exchange->id, document) : model_prepare(in, document);
}

void reply_created(Exchange *exchange, const NewDocument *document) {
    const bool bulky = document->kind == DOCUMENT_DATASET || document->kind == DOCUMENT_CONTROLLER;
    exchange->status = MHD_HTTP_CREATED;
    exchange->location =
        arena_printf(exchange->arena, "/v1/%s/%s", DOCUMENT_KIND_PLURALS[document->kind], document->id);
    write_with_id(&exchange->reply, document->id, bulky ? document->summary : document->text);
    if (document->kind == DOCUMENT_SYSTEM)
        exchange_tag_reply(exchange);
}

static bool create_document(Exchange *exchange, Error *error) {
    NewDocument document;
    if (!prepare(exchange, &document, error))
        return false;
    reply_created(exchange, &document); /* first, so that nothing can fail once it is stored */
    return documents_add(&exchange->service->store, exchange->arena, &document, exchange->idempotency, error);
}

bool recall_document(Exchange *exchange, Error *error) {
    NewDocument document;
    if (!documents_find(&exchange->service->store, exchange->arena, exchange->route->kind, exchange->id,
                        &document, error))
        return false;
    reply_created(exchange, &document);
    return true;
}

bool post_document(Exchange *exchange, Error *error) {
    return idempotency_create(exchange, create_document, recall_document, error);
}

bool put_system(Exchange *exchange, Error *error) {
    NewDocument document;
    if (!prepare(exchange, &document, error))
        return false;
    reply_created(exchange, &document);
    bool created = false;
    const bool stored = documents_put(&exchange->service->store, exchange->arena, &document, &created, error);
    exchange->status = created ? MHD_HTTP_CREATED : MHD_HTTP_OK;
    return stored;
}

bool delete_document(Exchange *exchange, Error *error) {
    exchange->status = MHD_HTTP_NO_CONTENT;
    return documents_delete(&exchange->service->store, exchange->arena, exchange->route->kind, exchange->id,
                            error);
}
