/* Asking a policy for a control. Policies are listed, read and deleted as any documents are. */
#include "api/policy.h"
#include "http/routes.h"

bool ask_policy(Exchange *exchange, Error *error) {
    const Library library = store_library(&exchange->service->store);
    Document policy;
    if (!library.find(library.context, exchange->arena, DOCUMENT_POLICY, exchange->id, &policy, error))
        return false;
    const Reading in = exchange_json(exchange, error);
    return in.json && policy_answer(in, policy.json, &exchange->reply);
}
