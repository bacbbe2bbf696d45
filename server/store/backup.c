#include "store/backup.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "store/draft.h"

static bool is_vacant(const FilePath *path, Error *error) {
    struct stat file;
    return lstat(path->text, &file) != 0 || error_set(error, ERROR_CONFLICT, "%s", strerror(EEXIST));
}

/* Not link() or RENAME_NOREPLACE, since backups go to file systems that lack one or the other. */
bool backup_write(const char *path, const char *copy_path, Error *error) {
    FilePath copy, draft;
    Error cause;
    const bool written = files_resolve(copy_path, &copy, &cause) && is_vacant(&copy, &cause) &&
                         draft_write(path, &copy, &draft, &cause) && is_vacant(&copy, &cause) &&
                         (rename(draft.text, copy.text) == 0 || files_explain(&cause)) &&
                         files_sync_folder(&copy, &cause);
    draft_discard();
    return written ||
           error_set(error, cause.kind, "cannot copy %s to %s: %s", path, copy_path, cause.message);
}

static FilePath name_to_keep(const FilePath *path) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char ending[48];
    const size_t size = strftime(ending, sizeof ending, ".replaced-%Y%m%dT%H%M%S", gmtime(&now.tv_sec));
    snprintf(ending + size, sizeof ending - size, ".%03ldZ", now.tv_nsec / 1000000);
    return files_beside(path, ending);
}

/* So that root can restore a service's database. Others can give no file away, and need not. */
static bool take_owner(int draft, const FilePath *path, Error *error) {
    struct stat model;
    if (stat(path->text, &model) != 0 && stat(files_folder(path).text, &model) != 0)
        return files_explain(error);
    return fchown(draft, model.st_uid, model.st_gid) == 0 || errno == EPERM || files_explain(error);
}

static bool is_done(int status, Error *error) {
    return status == 0 || errno == ENOENT || files_explain(error);
}

/* The old file and its log first get second names. If this is cut short after the one rename that replaces
 * the file, a daemon refuses the log that is left, and the restore can be run again. */
static bool replace(const FilePath *draft, const FilePath *path, const FilePath *kept, Error *error) {
    const FilePath log = files_beside(path, "-wal");
    return is_done(link(path->text, kept->text), error) &&
           is_done(link(log.text, files_beside(kept, "-wal").text), error) &&
           is_done(rename(files_beside(path, "-journal").text, files_beside(kept, "-journal").text), error) &&
           files_sync_folder(path, error) && (rename(draft->text, path->text) == 0 || files_explain(error)) &&
           files_sync_folder(path, error) && is_done(unlink(log.text), error) &&
           is_done(unlink(files_beside(path, "-shm").text), error) && files_sync_folder(path, error);
}

static bool restore(const char *copy_path, const FilePath *path, FilePath *kept, Error *error) {
    FilePath draft;
    if (!draft_write(copy_path, path, &draft, error))
        return false;
    const int new_claim = files_claim(&draft, error);
    if (new_claim < 0)
        return false;
    const bool existed = access(path->text, F_OK) == 0;
    const int old_claim = existed ? files_claim(path, error) : -1;
    const FilePath name = name_to_keep(path);
    const bool restored = (!existed || old_claim >= 0) && take_owner(new_claim, path, error) &&
                          replace(&draft, path, &name, error);
    if (existed)
        *kept = name;
    if (old_claim >= 0)
        close(old_claim);
    close(new_claim);
    return restored;
}

bool backup_restore(const char *copy_path, const char *path, FilePath *kept, Error *error) {
    FilePath real;
    Error cause;
    *kept = (FilePath){0};
    const bool restored = files_resolve(path, &real, &cause) && files_are_local(&real, &cause) &&
                          restore(copy_path, &real, kept, &cause);
    draft_discard();
    return restored ||
           error_set(error, cause.kind, "cannot restore %s from %s: %s", path, copy_path, cause.message);
}
