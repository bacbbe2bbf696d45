#include "catalog/catalog.h"

#include <string.h>

#include "api/system.h"
#include "base/embed.h"

/* build.mk joins the files into catalog.json. */
EMBED(catalog_json, "catalog.json");

bool catalog_install(Store *store, Arena *arena, Error *error) {
    const cJSON *systems = json_parse(arena, catalog_json, strlen(catalog_json), error);
    if (!systems)
        return false;
    NewDocument *documents = NEW(arena, NewDocument, cJSON_GetArraySize(systems));
    int count = 0;
    for (const cJSON *system = systems->child; system; system = system->next)
        if (!system_prepare((Reading){arena, system, .error = error}, NULL, &documents[count++]))
            return false;
    return documents_install(store, arena, documents, count, error);
}
