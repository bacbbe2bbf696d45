#include "catalog/catalog.h"

#include <string.h>

#include "api/system.h"

/* build.mk joins the files into catalog.json. */
__asm__(".pushsection .rodata\n"
        "catalog_json: .incbin \"catalog.json\"\n"
        ".byte 0\n"
        ".popsection");
extern const char catalog_json[] __attribute__((visibility("hidden")));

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
