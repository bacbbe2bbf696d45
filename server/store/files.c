#include "store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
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

/* The kernel gives every FUSE mount one type, and many are local, such as a rootless container's root. The
 * mount table names the program, after "fuse." or else at the start of the source. */
static const char
    *const NETWORK_FUSE_PROGRAMS[] = {"sshfs",     "rclone",    "s3fs",       "mountpoint-s3",
                                      "goofys",    "gcsfuse",   "blobfuse",   "juicefs",
                                      "glusterfs", "ceph-fuse", "gvfsd-fuse", "kio-fuse",
                                      "smbnetfs",  "curlftpfs", "http" /* davfs2's source is a URL */};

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

static const char *network_program(const struct mntent *mount) {
    const char *dot = strchr(mount->mnt_type, '.'), *program = dot ? dot + 1 : mount->mnt_fsname;
    for (int i = 0; i < COUNT_OF(NETWORK_FUSE_PROGRAMS); i++)
        if (strncmp(program, NETWORK_FUSE_PROGRAMS[i], strlen(NETWORK_FUSE_PROGRAMS[i])) == 0)
            return NETWORK_FUSE_PROGRAMS[i];
    return NULL;
}

/* The one that serves the innermost mount round the path, or NULL. */
static const char *network_program_at(const char *path) {
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return NULL;
    const char *program = NULL;
    char line[2 * PATH_MAX];
    size_t longest = 0;
    for (struct mntent mount; getmntent_r(table, &mount, line, sizeof line);) {
        const size_t length = strcmp(mount.mnt_dir, "/") == 0 ? 0 : strlen(mount.mnt_dir);
        if (length >= longest && strncmp(path, mount.mnt_dir, length) == 0 && path[length] == '/') {
            longest = length;
            program = network_program(&mount);
        }
    }
    endmntent(table);
    return program;
}

bool files_are_local(const FilePath *path, Error *error) {
    struct statfs disk;
    if (statfs(files_folder(path).text, &disk) != 0)
        return files_explain(error);
    const char *network = disk.f_type == FUSE_SUPER_MAGIC ? network_program_at(path->text) : NULL;
    for (int i = 0; i < COUNT_OF(NETWORK_FILE_SYSTEMS); i++)
        if ((uint32_t)disk.f_type == NETWORK_FILE_SYSTEMS[i].type)
            network = NETWORK_FILE_SYSTEMS[i].name;
    return !network || error_set(error, ERROR_RESOURCE,
                                 "it is on a network file system (%s), where a database cannot be locked "
                                 "safely; put --db on a local disk, and only backups there",
                                 network);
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
