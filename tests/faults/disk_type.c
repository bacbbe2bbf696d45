/* For LD_PRELOAD: makes every file system say that its type is the number in DISK_TYPE. */
#include <dlfcn.h>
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
