#include "control/lasting_array.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/lasting_folder.h"
#include "runtime/log.h"

typedef struct {
    int64_t version;
    uint64_t start, count; /* among the numbers */
} Extent;

/* All zeros is an empty one. */
typedef struct {
    _Atomic uint64_t commits; /* its parity picks the extent */
    int64_t saved;            /* the database had at least this version */
    Extent extents[2];
    double numbers[];
} LastingFile;

struct LastingArray {
    Arena *arena;
    const char *path;
    LastingFile *file; /* NULL until there is one */
    size_t capacity;   /* in numbers */
    bool mapped;       /* else it is in the arena */
    long saved;        /* for a file that is yet to be made */
};

static size_t file_bytes(size_t capacity) {
    return sizeof(LastingFile) + capacity * sizeof(double);
}

static Extent committed(const LastingArray *array) {
    return array->file ? array->file->extents[array->file->commits % 2] : (Extent){0};
}

static void unmap(void *object) {
    LastingArray *array = object;
    if (array->mapped)
        munmap(array->file, file_bytes(array->capacity));
    array->mapped = false;
    array->file = NULL;
}

/* Anybody may write to the folder, so the file must be this user's alone. */
static bool is_own(int descriptor, size_t *bytes) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    *bytes = (size_t)status.st_size;
    errno = EPERM;
    return S_ISREG(status.st_mode) && status.st_uid == geteuid() && status.st_nlink == 1 &&
           (status.st_mode & 077) == 0;
}

/* The whole file, which is first made so large. Its pages are claimed now, since a write to one that the
 * folder had no room for would kill the process. */
static bool map(LastingArray *array, int flags, size_t least) {
    const int descriptor = open(array->path, flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return false;
    size_t bytes = 0;
    void *file = MAP_FAILED;
    if (is_own(descriptor, &bytes)) {
        const size_t capacity = bytes > file_bytes(least) ? (bytes - file_bytes(0)) / sizeof(double) : least;
        errno = posix_fallocate(descriptor, 0, (off_t)file_bytes(capacity));
        if (errno == 0)
            file = mmap(NULL, file_bytes(capacity), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        descriptor, 0);
        if (file != MAP_FAILED) {
            unmap(array);
            *array = (LastingArray){array->arena, array->path, file, capacity, true, array->saved};
        } else { /* it would only go stale */
            unlink(array->path);
        }
    }
    close(descriptor);
    return file != MAP_FAILED;
}

LastingArray *lasting_open(Arena *arena, const char *name, long saved) {
    LastingArray *array = NEW(arena, LastingArray, 1);
    *array = (LastingArray){arena, .path = arena_printf(arena, "%s/costate-%s", lasting_folder(), name)};
    arena_defer(arena, unmap, array);
    if (map(array, 0, 0)) {
        const Extent last = committed(array);
        if (last.start > array->capacity || last.count > array->capacity - last.start ||
            array->file->saved > saved)
            memset(array->file, 0, file_bytes(0));
    }
    lasting_note_saved(array, saved);
    return array;
}

void lasting_note_saved(LastingArray *array, long saved) {
    array->saved = saved;
    if (array->file)
        array->file->saved = saved;
}

void lasting_discard(const LastingArray *array) {
    if (array->mapped)
        unlink(array->path);
}

long lasting_version(const LastingArray *array) {
    return committed(array).version;
}

Unpacker lasting_read(const LastingArray *array) {
    const Extent last = committed(array);
    return (Unpacker){array->file ? array->file->numbers + last.start : NULL, .count = last.count};
}

static void grow(LastingArray *array, size_t capacity) {
    if (!array->file || array->mapped) {
        if (map(array, O_CREAT, capacity))
            return;
        log_fault("cannot write %s, so a crash can lose that controller's last second: %s", array->path,
                  strerror(errno));
    }
    LastingFile *file = (LastingFile *)NEW(array->arena, double, file_bytes(capacity) / sizeof(double));
    if (array->file)
        memcpy(file, array->file, file_bytes(array->capacity));
    lasting_discard(array);
    unmap(array);
    array->file = file;
    array->capacity = capacity;
}

Packer lasting_begin(LastingArray *array, size_t count) {
    const Extent last = committed(array);
    const size_t start = count <= last.start ? 0 : last.start + last.count;
    if (!array->file || start + count > array->capacity)
        grow(array, 2 * (start + count));
    array->file->extents[(array->file->commits + 1) % 2] = (Extent){0, start, count};
    return (Packer){array->file->numbers + start, 0};
}

void lasting_commit(LastingArray *array, long version) {
    array->file->extents[(array->file->commits + 1) % 2].version = version;
    array->file->saved = array->saved;
    array->file->commits++;
}
