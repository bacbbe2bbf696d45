/* For LD_PRELOAD: makes every file system say that its type is the number in DISK_TYPE, and reads the
 * mount table from the file DISK_MOUNTS. */
#include <dlfcn.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/vfs.h>

int statfs(const char *path, struct statfs *disk) {
    __typeof__(statfs) *next = dlsym(RTLD_NEXT, __func__);
    const char *type = getenv("DISK_TYPE");
    const int status = next(path, disk);
    if (type)
        disk->f_type = strtol(type, NULL, 10);
    return status;
}

FILE *setmntent(const char *file, const char *mode) {
    __typeof__(setmntent) *next = dlsym(RTLD_NEXT, __func__);
    const char *mounts = getenv("DISK_MOUNTS");
    return next(mounts ? mounts : file, mode);
}
