#include "store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/names.h"

static const struct {
    uint32_t type;
    const char *name;
} NETWORK_FILE_SYSTEMS[] = {
    {NFS_SUPER_MAGIC, "NFS"},  {SMB_SUPER_MAGIC, "SMB"},   {CIFS_SUPER_MAGIC, "SMB"},
    {SMB2_SUPER_MAGIC, "SMB"}, {CEPH_SUPER_MAGIC, "Ceph"}, {AFS_SUPER_MAGIC, "AFS"},
    {AFS_FS_MAGIC, "AFS"},     {CODA_SUPER_MAGIC, "Coda"},
};

bool files_explain(Error *error) {
    return error_set(error, ERROR_RESOURCE, "%s",
                     errno == EACCES || errno == EROFS
                         ? "it is read-only or closed to this user, or its folder is; check the permissions"
                         : strerror(errno));
}

bool files_resolve(const char *path, FilePath *resolved, Error *error) {
    if (realpath(path, resolved->text))
        return true;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (errno != ENOENT || !*name)
        return files_explain(error);
    char folder[PATH_MAX], real_folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, real_folder))
        return files_explain(error);
    return snprintf(resolved->text, sizeof resolved->text, "%s/%s", real_folder, name) < PATH_MAX ||
           error_set(error, ERROR_RESOURCE, "%s", strerror(ENAMETOOLONG));
}

FilePath files_beside(const FilePath *path, const char *ending) {
    FilePath beside;
    snprintf(beside.text, sizeof beside.text, "%.*s%.48s", PATH_MAX, path->text, ending);
    return beside;
}

FilePath files_folder(const FilePath *path) {
    FilePath folder = *path;
    strrchr(folder.text, '/')[1] = '\0';
    return folder;
}

FileId files_id(const struct stat *file) {
    FileId id;
    snprintf(id.text, sizeof id.text, "%jx-%jx", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino);
    return id;
}

bool files_are_local(const FilePath *path, Error *error) {
    struct statfs disk;
    if (statfs(files_folder(path).text, &disk) != 0)
        return files_explain(error);
    for (int i = 0; i < COUNT_OF(NETWORK_FILE_SYSTEMS); i++)
        if ((uint32_t)disk.f_type == NETWORK_FILE_SYSTEMS[i].type)
            return error_set(error, ERROR_RESOURCE,
                             "it is on a network file system (%s), where a database cannot be locked safely; "
                             "put --db on a local disk, and only backups there",
                             NETWORK_FILE_SYSTEMS[i].name);
    return true;
}

bool files_sync_folder(const FilePath *path, Error *error) {
    const int file = open(files_folder(path).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file < 0)
        return files_explain(error);
    const bool synced =
        fsync(file) == 0 || errno == EINVAL /* it has no need of that */ || files_explain(error);
    close(file);
    return synced;
}

int files_claim(const FilePath *path, Error *error) {
    const int file = open(path->text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
        return file;
    if (errno == EWOULDBLOCK)
        error_set(error, ERROR_RESOURCE,
                  "another costated is using it; stop that one, or choose another --db");
    else
        files_explain(error);
    if (file >= 0)
        close(file);
    return -1;
}
