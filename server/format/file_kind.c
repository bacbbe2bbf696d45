#include "format/file_kind.h"

#include <magic.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/problem.h"

typedef struct {
    char type[128]; /* such as "image/png; charset=binary" */
    char description[64];
} FileKind;

/* Empty if libmagic fails. It only compares signatures: its parsers of programs and archives stay off. */
static FileKind identify(const char *bytes, size_t size) {
    enum {
        SIGNATURES = MAGIC_NO_CHECK_COMPRESS | MAGIC_NO_CHECK_ELF | MAGIC_NO_CHECK_CDF | MAGIC_NO_CHECK_TAR |
                     MAGIC_NO_CHECK_CSV
    };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* it keeps its database's path in a global */
    FileKind kind = {0};
    pthread_mutex_lock(&lock);
    magic_t magic = magic_open(SIGNATURES);
    if (magic && magic_load(magic, NULL) == 0) {
        const char *text = magic_buffer(magic, bytes, size);
        /* What follows a comma is detail, which may quote the file. */
        snprintf(kind.description, sizeof kind.description, "%.*s", text ? (int)strcspn(text, ",:") : 0,
                 text ? text : "");
        magic_setflags(magic, SIGNATURES | MAGIC_MIME);
        text = magic_buffer(magic, bytes, size);
        snprintf(kind.type, sizeof kind.type, "%s", text ? text : "");
    }
    if (magic)
        magic_close(magic);
    pthread_mutex_unlock(&lock);
    return kind;
}

static bool refuse(const FileKind *kind, Error *error) {
    const char *type = kind->type;
    const char *advice =
        strstr(type, "json")
            ? "a data set in JSON is one object with an array for each column, sent as application/json"
        : strstr(type, "sheet") || strstr(kind->description, "OLE 2")
            ? "a workbook (.xlsx, .xls or .ods) is not read, so save its sheet as CSV"
        : strstr(type, "zip") ? "unpack it, or if it is a workbook such as .xlsx, save its sheet as CSV"
                              : "export its table as CSV";
    return problem_set(error, PROBLEM_NOT_CSV, "the file is not CSV but %s; %s", kind->description, advice);
}

bool check_is_text(const char *bytes, size_t size, const char *charset, Error *error) {
    const FileKind kind = identify(bytes, size);
    const char *wide = strstr(kind.type, "charset=utf-16")   ? "16"
                       : strstr(kind.type, "charset=utf-32") ? "32"
                                                             : NULL;
    if (wide && !strstr(charset, wide)) {
        problem_set(error, PROBLEM_WRONG_ENCODING, "the file is UTF-%s text", wide);
        return problem_offer(error, "charset", *wide == '1' ? "utf-16" : "utf-32");
    }
    const bool binary = strstr(kind.type, "charset=binary") || strstr(kind.type, "/pdf");
    return !binary || strcmp(kind.description, "data") == 0 || refuse(&kind, error);
}

/* Any other start spares a table the search, and any chance of being mistaken. */
bool check_is_no_document(const char *text, Error *error) {
    const char *start = text + strspn(text, " \t\r\n");
    if (!*start || !(strchr("{[<", *start) || strncmp(start, "%PDF", strlen("%PDF")) == 0))
        return true;
    const FileKind kind = identify(start, strlen(start));
    return !(strstr(kind.type, "json") || strstr(kind.type, "xml") || strstr(kind.type, "html") ||
             strstr(kind.type, "/pdf") || strstr(kind.type, "/rtf")) ||
           refuse(&kind, error);
}
