#include "tree.h"

const char *text_of(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(json_member(object, name));
    return text ? text : "";
}

cJSON *values_at(const cJSON *series, int index) {
    cJSON *vector = cJSON_CreateObject();
    for (const cJSON *one = series->child; one; one = one->next)
        cJSON_AddItemToObject(vector, one->string, cJSON_Duplicate(cJSON_GetArrayItem(one, index), false));
    return vector;
}
