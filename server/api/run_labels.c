#include "api/run_labels.h"

#include "common/digits.h"
#include "common/json_write.h"

static const char *text_of(Arena *arena, RunLabel label) {
    char digits[MAX_DIGITS];
    return label.text
               ? label.text
               : arena_printf(arena, "%.*s", (int)(digits_write(digits, label.number) - digits), digits);
}

const RunLabel *distinct_run_labels(Arena *arena, const System *system, const DataSource *data) {
    int count;
    RunLabel *labels = records_labels(arena, system, data, &count);
    if (!labels || data->table_count == 1)
        return labels;
    const char **texts = RESERVE(arena, const char *, count);
    for (int i = 0; i < count; i++)
        texts[i] = text_of(arena, labels[i]);
    const NameIndex index = names_index(arena, NAMES(texts, count));
    for (int i = 0; i < count; i++)
        if (index_find(index, texts[i]) != i)
            labels[i].text = arena_printf(arena, "%s (%d)", texts[i], labels[i].table + 1);
    return labels;
}

void write_run_label(Text *out, RunLabel label) {
    if (label.text)
        json_string(out, "label", label.text);
    else
        json_number(out, "label", label.number);
}
