#include "http/policy_routes.h"

#include "api/policy.h"

bool ask_policy(Exchange *exchange, Error *error) {
    const Library library = store_library(&exchange->service->store);
    Document policy;
    if (!library.find(library.context, exchange->arena, DOCUMENT_POLICY, exchange->id, &policy, error))
        return false;
    const Reading in = exchange_json(exchange, error);
    return in.json && policy_answer(in, policy.json, &exchange->reply);
}
