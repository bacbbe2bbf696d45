/* /v1/systems, /v1/datasets and /v1/models. */
#pragma once

#include "http/exchange.h"

Handler list_documents, get_document, post_document, put_system, delete_document;
/* For idempotency_create(). */
Handler recall_document;
/* Makes the reply that of a new document. */
void reply_created(Exchange *exchange, const NewDocument *document);
