#include "store/room.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    BALLAST_BYTES = 4 << 20, /* a log of 1,000 pages; deleting even a gigabyte takes fewer */
    BLOCK_BYTES = 4096,
    GROWTH_BYTES = 128 << 10, /* so that few transactions wait for an allocation */
    AMPLE_BYTES = 256 << 20,  /* for the largest upload, in the log and in the file */
    PORTION_PAGES = 256,      /* moving one rewrites about three, which must fit in the ballast's room */
};

bool room_release(DiskRoom *room) {
    room->ballast_bytes = 0;
    return unlink(room->ballast.text) == 0;
}

void room_reserve(DiskRoom *room) {
    if (room->ballast_bytes == BALLAST_BYTES)
        return;
    const int ballast = open(room->ballast.text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (ballast < 0)
        return;
    for (off_t piece = BALLAST_BYTES; piece >= BLOCK_BYTES; piece /= 2)
        if (room->ballast_bytes + piece <= BALLAST_BYTES &&
            posix_fallocate(ballast, room->ballast_bytes, piece) == 0)
            room->ballast_bytes += piece;
    close(ballast);
}

/* The bytes in so many pages as the pragma gives. */
static bool count_bytes(const DiskRoom *room, const char *pragma, off_t *bytes, Error *error) {
    int pages, page_bytes;
    if (!connection_read_integer(room->wal->writer, pragma, &pages, error) ||
        !connection_read_integer(room->wal->writer, "PRAGMA page_size", &page_bytes, error))
        return false;
    *bytes = (off_t)pages * page_bytes;
    return true;
}

bool room_allocate(DiskRoom *room, Error *error) {
    off_t needed;
    struct stat file;
    if (!count_bytes(room, "PRAGMA page_count", &needed, error))
        return false;
    if (fstat(room->file, &file) != 0)
        return files_explain(error);
    const int failure = needed > file.st_size
                            ? posix_fallocate(room->file, file.st_size, needed - file.st_size + GROWTH_BYTES)
                            : 0;
    return !failure || connection_explain_disk(room->wal->writer, failure, error);
}

static off_t available_bytes(const DiskRoom *room) {
    struct statvfs disk;
    return fstatvfs(room->file, &disk) == 0 ? (off_t)(disk.f_bavail * disk.f_frsize) : 0;
}

bool room_is_short(const DiskRoom *room) {
    return available_bytes(room) < AMPLE_BYTES;
}

static bool can_shrink(const DiskRoom *room) {
    int mode = 0;
    return connection_read_integer(room->wal->writer, "PRAGMA auto_vacuum", &mode, &(Error){0}) && mode;
}

static off_t unused_bytes(const DiskRoom *room) {
    off_t bytes = 0;
    count_bytes(room, "PRAGMA freelist_count", &bytes, &(Error){0});
    return bytes;
}

static bool shrink(DiskRoom *room, int pages) {
    char sql[64];
    snprintf(sql, sizeof sql, "BEGIN IMMEDIATE; PRAGMA incremental_vacuum(%d)", pages);
    Error ignored;
    const bool shrunk =
        connection_execute(room->wal->writer, sql, &ignored) && wal_commit(room->wal, &ignored);
    connection_roll_back(room->wal->writer);
    return shrunk;
}

/* No more than is ample, since every writer waits meanwhile. */
void room_reclaim(DiskRoom *room) {
    const off_t unused = can_shrink(room) ? unused_bytes(room) : 0;
    const off_t kept = unused > AMPLE_BYTES ? unused - AMPLE_BYTES : 0;
    for (int pages = PORTION_PAGES; wal_empty(room->wal) && pages && unused && unused_bytes(room) > kept;) {
        room_release(room);
        if (!shrink(room, pages))
            pages /= 4;
    }
}

bool room_convert(DiskRoom *room, Error *error) {
    off_t bytes;
    if (can_shrink(room))
        return true;
    if (!count_bytes(room, "PRAGMA page_count", &bytes, error))
        return false;
    if (available_bytes(room) < 2 * bytes + BALLAST_BYTES) /* a temporary copy, and the log */
        return error_set(error, ERROR_RESOURCE, "its disk needs twice its size free");
    return wal_unstamp(room->wal, error) &&
           connection_execute(room->wal->writer, "PRAGMA auto_vacuum = INCREMENTAL; VACUUM", error);
}
