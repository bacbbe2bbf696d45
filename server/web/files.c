#include "web/files.h"

#include <string.h>

#include "base/embed.h"

/* build.mk joins the files: a name, a text, a name, a text. EMBED's own NUL ends the list. */
EMBED(web_bundle, "web.bundle");

static const char *after(const char *string) {
    return string + strlen(string) + 1;
}

const char *web_file(const char *name) {
    for (const char *entry = web_bundle; *entry; entry = after(after(entry)))
        if (strcmp(entry, name) == 0)
            return after(entry);
    return NULL;
}
