#include "store/wal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define STAMP_MARK "costate log "

enum { CHECKPOINT_PAGES = 1000 }; /* as SQLite's default */
enum { READER_TIMEOUT_MS = 100 }; /* outlasts most of the daemon's own reads, but not a backup */
enum { TOKEN_BYTES = 17 };        /* 16 digits, and a space or a full stop */

static int checkpoint_when_long(void *context, sqlite3 *handle, const char *name, int pages) {
    Wal *wal = context;
    wal->stamp_due = pages >= CHECKPOINT_PAGES;
    if (wal->stamp_due)
        sqlite3_wal_checkpoint(handle, name);
    return SQLITE_OK;
}

void wal_start(Wal *wal, Connection *writer) {
    *wal = (Wal){.writer = writer};
    sqlite3_wal_hook(writer->handle, checkpoint_when_long, wal);
}

bool wal_commit(Wal *wal, Error *error) {
    static const char STAMP[] =
        "UPDATE file_state SET stamp = '" STAMP_MARK "' || substr(stamp, -17, 16) || ' '"
        " || hex(randomblob(8)) || '.'";
    return (!wal->stamp_due || connection_execute(wal->writer, STAMP, error)) &&
           connection_execute(wal->writer, "COMMIT", error);
}

bool wal_empty(Wal *wal) {
    sqlite3 *handle = wal->writer->handle;
    int pages = -1, moved = -1;
    sqlite3_busy_timeout(handle, READER_TIMEOUT_MS);
    const int status = sqlite3_wal_checkpoint_v2(handle, "main", SQLITE_CHECKPOINT_TRUNCATE, &pages, &moved);
    sqlite3_busy_timeout(handle, LOCK_TIMEOUT_MS);
    wal->stamp_due |= pages >= 0 && moved == pages;
    return status == SQLITE_OK;
}

bool wal_unstamp(Wal *wal, Error *error) {
    return connection_execute(wal->writer, "UPDATE file_state SET stamp = substr(stamp, -17)", error) &&
           (wal_empty(wal) || error_set(error, ERROR_BUSY, "another program is reading it"));
}

void wal_make_index(const FilePath *path) {
    const int index = open(files_beside(path, "-shm").text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (index < 0)
        return;
    ioctl(index, FS_IOC_SETFLAGS, &(int){FS_NOCOW_FL}); /* other file systems refuse it, and need none */
    close(index);
}

/* The layouts are those of SQLite's "Database File Format". */
enum { FILE_WRITE_VERSION = 18, WAL_MODE = 2, MAX_PAGE_BYTES = 65536 };

typedef struct {
    uint32_t magic, version, page_bytes, checkpoints, salt[2], checksum[2];
} WalHeader;

typedef struct {
    uint32_t page, commits, salt[2], checksum[2];
} WalFrameHeader;

typedef struct {
    uint32_t magic[2], records, nonce, pages_before, sector_bytes, page_bytes;
} JournalHeader;

typedef struct {
    bool has_transaction, has_stamp, fits;
} WalFindings;

/* Whether the file's page ends its stamp with either of this one's tokens. */
static bool fits(const char *stamp, int file, off_t offset, size_t page_bytes) {
    char page[MAX_PAGE_BYTES], earlier[TOKEN_BYTES];
    memcpy(earlier, stamp, TOKEN_BYTES);
    earlier[TOKEN_BYTES - 1] = '.';
    return pread(file, page, page_bytes, offset) == (ssize_t)page_bytes &&
           (memmem(page, page_bytes, earlier, TOKEN_BYTES) ||
            memmem(page, page_bytes, stamp + TOKEN_BYTES, TOKEN_BYTES));
}

/* Frames with another salt are left over from an earlier log. */
static WalFindings scan(FILE *log, int file) {
    WalFindings found = {0};
    WalHeader header;
    WalFrameHeader frame;
    char page[MAX_PAGE_BYTES];
    const size_t page_bytes = fread(&header, sizeof header, 1, log) ? be32toh(header.page_bytes) : 0;
    if (page_bytes < 512 || page_bytes > sizeof page)
        return found;
    while (!(found.has_transaction && found.fits) && fread(&frame, sizeof frame, 1, log) &&
           fread(page, page_bytes, 1, log) && memcmp(frame.salt, header.salt, sizeof frame.salt) == 0) {
        found.has_transaction |= frame.commits != 0;
        const char *mark = memmem(page, page_bytes - 2 * (size_t)TOKEN_BYTES, STAMP_MARK, strlen(STAMP_MARK));
        if (!mark)
            continue;
        found.has_stamp = true;
        found.fits |= fits(mark + strlen(STAMP_MARK), file, (off_t)(page_bytes * (be32toh(frame.page) - 1)),
                           page_bytes);
    }
    return found;
}

/* Version 0.1.0 left a journal beside an interrupted backup, by which SQLite would roll it back to nothing. A
 * new database has such a journal too, but only while it has one page. */
static bool is_unfinished_copy(const FilePath *path) {
    FILE *journal = fopen(files_beside(path, "-journal").text, "rbe");
    if (!journal)
        return false;
    JournalHeader header;
    struct stat file;
    const bool unfinished = fread(&header, sizeof header, 1, journal) && header.magic[0] &&
                            !header.pages_before && stat(path->text, &file) == 0 &&
                            file.st_size > be32toh(header.page_bytes);
    fclose(journal);
    return unfinished;
}

static bool inspect(FILE *log, int file, const FilePath *path, WalOrigin *origin, Error *error) {
    if (is_unfinished_copy(path))
        return error_set(error, ERROR_CONFLICT, "it is a copy that was never finished; use another backup");
    char write_version;
    const bool in_wal_mode =
        pread(file, &write_version, 1, FILE_WRITE_VERSION) == 1 && write_version == WAL_MODE;
    const WalFindings found = log ? scan(log, file) : (WalFindings){0};
    *origin = !found.has_transaction ? WAL_ABSENT : found.has_stamp ? WAL_OWN : WAL_UNSTAMPED;
    if (found.has_transaction && (!in_wal_mode || (found.has_stamp && !found.fits)))
        return error_set(
            error, ERROR_CONFLICT,
            "%s-wal is the write-ahead log of another copy of the database, and would ruin this one; "
            "put that copy back, or move the log away, or use 'costated restore'",
            strrchr(path->text, '/') + 1);
    if (in_wal_mode)
        wal_make_index(path);
    return true;
}

bool wal_inspect(const FilePath *path, WalOrigin *origin, Error *error) {
    const int file = open(path->text, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno != ENOENT)
        return files_explain(error);
    FILE *log = fopen(files_beside(path, "-wal").text, "rbe");
    const bool sound =
        log || errno == ENOENT ? inspect(log, file, path, origin, error) : files_explain(error);
    if (log)
        fclose(log);
    if (file >= 0)
        close(file);
    return sound;
}
