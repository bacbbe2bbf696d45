#include "tree.h"

#include <string.h>

const char *text_of(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(json_member(object, name));
    return text ? text : "";
}

cJSON *item_named(const cJSON *array, const char *name) {
    for (cJSON *item = array ? array->child : NULL; item; item = item->next)
        if (strcmp(text_of(item, "name"), name) == 0)
            return item;
    return NULL;
}

cJSON *values_at(const cJSON *series, int index) {
    cJSON *vector = cJSON_CreateObject();
    for (const cJSON *one = series->child; one; one = one->next)
        cJSON_AddItemToObject(vector, one->string, cJSON_Duplicate(cJSON_GetArrayItem(one, index), false));
    return vector;
}
