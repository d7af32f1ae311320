/* Nothing here calls malloc, as opendir and qsort do: a program with one thread may have brought an
 * allocator that expects no second. */
#include "probe/spool/prune.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/segment.h"
#include "core/spool.h"
#include "probe/host/process.h"

#define DEAD_SEGMENTS_MOST_BYTES (UINT64_C(64) << 20)

/* A few files are never worth opening, and many are left for the next time. */
enum { FEW_FILES = 16, MOST_FILES = 16384 };

struct file {
    char name[48];
    uint64_t bytes; /* 0 unless it may be deleted. */
    uint64_t value; /* Highest for those with stalls, then for the newest. */
};

static size_t list(int directory, struct file *files) {
    _Alignas(struct dirent64) char buffer[8192];
    size_t count = 0;
    for (ssize_t size; (size = getdents64(directory, buffer, sizeof(buffer))) > 0;) {
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < size && count < MOST_FILES; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(buffer + at);
            size_t length = strlen(entry->d_name);
            if (length < sizeof(files->name) &&
                (ls_spool_name_is(entry->d_name, LS_SEGMENT_SUFFIX) ||
                 ls_spool_name_is(entry->d_name, LS_NOTE_SUFFIX)))
                memcpy(files[count++].name, entry->d_name, length + 1);
        }
    }
    return count;
}

static void examine(int directory, struct file *file) {
    struct stat status;
    struct ls_ring rings[LS_RING_COUNT] = {0};
    int fd = openat(directory, file->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && !ls_spool_segment_is_live(fd) &&
        pread(fd, rings, sizeof(rings), offsetof(struct ls_segment, rings)) >= 0) {
        uint64_t has_stalls = rings[LS_RING_STALLS].head || rings[LS_RING_SAMPLES].head;
        file->bytes = (uint64_t)status.st_blocks * 512;
        file->value = has_stalls << 63 | ls_timespec_ns(&status.st_ctim);
    }
    close(fd);
}

static uint64_t bytes_from(uint64_t value, const struct file *files, size_t count) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += files[i].value >= value ? files[i].bytes : 0;
    return bytes;
}

/* The file is only ever added to, by any of this user's processes, and its bytes mean nothing. */
static void tally(int directory, const void *bytes, size_t count) {
    char name[32];
    struct stat status;
    snprintf(name, sizeof(name), "0-%x" LS_TALLY_SUFFIX, geteuid());
    int fd = openat(directory, name,
                    O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && status.st_nlink == 1 &&
        fstat(directory, &status) == 0 && fchmod(fd, status.st_mode & S_ISGID ? 0640 : 0600) == 0)
        syscall(SYS_write, fd, bytes, count);
    close(fd);
}

static void prune(int directory, struct file *files, size_t count) {
    uint64_t budget = DEAD_SEGMENTS_MOST_BYTES;
    struct statvfs system;
    if (fstatvfs(directory, &system) == 0 && system.f_blocks)
        budget = LS_MIN(budget, system.f_blocks * system.f_frsize / 4);
    for (size_t i = 0; i < count; i++)
        examine(directory, &files[i]);

    /* The highest value that does not fit with all above it, found bit by bit. */
    uint64_t doomed = 0;
    for (uint64_t bit = UINT64_C(1) << 63; bit; bit >>= 1)
        doomed |= bytes_from(doomed | bit, files, count) > budget ? bit : 0;
    size_t deleted = 0;
    for (size_t i = 0; i < count; i++)
        deleted += files[i].bytes && files[i].value <= doomed &&
                   unlinkat(directory, files[i].name, 0) == 0;
    if (deleted)
        tally(directory, files, deleted);
}

void ls_prune_spool(void) {
    const char *spool = ls_process_spool();
    int directory = spool ? open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory < 0)
        return;
    size_t size = MOST_FILES * sizeof(struct file);
    struct file *files =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (files != MAP_FAILED) {
        size_t count = list(directory, files);
        if (count > FEW_FILES)
            prune(directory, files, count);
        munmap(files, size);
    }
    close(directory);
}
