#include "control/lasting_folder.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/files.h"

typedef struct {
    char text[PATH_MAX];
} LastingPath;

/* systemd empties /dev/shm of what a service leaves there, but gives it a folder of its own. */
const char *lasting_folder(void) {
    const char *own = getenv("RUNTIME_DIRECTORY");
    return own && *own ? own : "/dev/shm";
}

static LastingPath path_of(const char *file_id, const char *ending) {
    LastingPath path;
    snprintf(path.text, sizeof path.text, "%s/costate-%s%s", lasting_folder(), file_id, ending);
    return path;
}

/* Both may be patterns. The caller frees the result. */
static glob_t find(const char *file_id, const char *ending) {
    glob_t found = {0};
    glob(path_of(file_id, ending).text, GLOB_NOSORT, NULL, &found);
    return found;
}

/* Returns how many paths match. `visit` may be NULL. */
static size_t for_each(const char *file_id, const char *ending, void (*visit)(const char *path)) {
    glob_t found = find(file_id, ending);
    const size_t count = found.gl_pathc;
    for (size_t i = 0; visit && i < count; i++)
        visit(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static bool is_own(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

static void delete_own(const char *path) {
    if (is_own(path))
        unlink(path);
}

static void delete_if_orphaned(const char *link) {
    char file_id[sizeof(FileId)];
    struct stat database;
    if (!is_own(link) || sscanf(strrchr(link, '/'), "/costate-%39[0-9a-f-]", file_id) != 1 ||
        (stat(link, &database) == 0 ? strcmp(files_id(&database).text, file_id) == 0 : errno != ENOENT))
        return;
    for_each(file_id, "-*", delete_own);
    unlink(link);
}

/* A link that is there already is from before the database was moved, or from a deleted one with that id. */
void lasting_folder_enter(const char *file_id, const char *database_path) {
    const LastingPath link = path_of(file_id, ".db");
    char target[PATH_MAX];
    delete_own(link.text);
    if (realpath(database_path, target) && symlink(target, link.text) == 0)
        for_each("*", ".db", delete_if_orphaned);
}

void lasting_folder_sweep(const char *file_id, bool (*keeps)(void *context, const char *owner),
                          void *context) {
    glob_t found = find(file_id, "-*");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char owner[NAME_MAX + 1];
        const char *name = strrchr(found.gl_pathv[i], '/') + strlen("/costate--") + strlen(file_id);
        snprintf(owner, sizeof owner, "%.*s", (int)strcspn(name, "."), name);
        if (!keeps(context, owner))
            delete_own(found.gl_pathv[i]);
    }
    globfree(&found);
}

bool lasting_folder_leave(const char *file_id) {
    if (for_each(file_id, "-*", NULL))
        return false;
    delete_own(path_of(file_id, ".db").text);
    return true;
}
