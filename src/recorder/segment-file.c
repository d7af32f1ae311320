#include "recorder/segment-file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/spool.h"

#define KB UINT64_C(1024)
#define MB (1024 * KB)
#define RINGS_OFFSET ((sizeof(struct ls_segment) + 64 * KB - 1) / (64 * KB) * (64 * KB))
#define DEAD_SEGMENTS_MOST_BYTES (64 * MB)
#define LEAVE_FREE_BYTES (16 * MB)

/* A minute of back-to-back stalls at the default threshold fits each ring. */
static const uint64_t ring_sizes[LS_RING_COUNT] = {
    [LS_RING_STALLS] = MB, [LS_RING_SPANS] = 256 * KB, [LS_RING_SAMPLES] = 2 * MB};
#define TRACED_SPANS_BYTES (32 * MB)

/* Found once: the program may change its environment while other threads open loops. */
static char spool[PATH_MAX];

/* A file that is being written under a temporary name. */
struct draft {
    int directory, fd;
    uint64_t id;
    char name[48];
};

static void draft_close(struct draft *draft) {
    int saved_errno = errno;
    if (draft->fd >= 0) {
        close(draft->fd);
        unlinkat(draft->directory, draft->name, 0);
    }
    if (draft->directory >= 0)
        close(draft->directory);
    errno = saved_errno;
}

static bool draft_open(struct draft *draft, uint64_t size) {
    draft->directory = draft->fd = -1;
    struct rlimit limit;
    /* Growing a file past this limit raises SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        errno = EFBIG;
        return false;
    }
    int rc = *spool ? 0 : ls_spool_find(spool, sizeof(spool));
    if (rc < 0) {
        *spool = '\0';
        errno = -rc;
        return false;
    }

    struct stat status;
    draft->directory = open(spool, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (draft->directory < 0 || fstat(draft->directory, &status) < 0)
        return false;
    if (getrandom(&draft->id, sizeof(draft->id), GRND_NONBLOCK) < 0)
        draft->id = ls_wall_ns() ^ (uint64_t)gettid() << 40;
    snprintf(draft->name, sizeof(draft->name), "%d-%016" PRIx64 LS_DRAFT_SUFFIX, getpid(),
             draft->id);
    draft->fd = openat(draft->directory, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    /* Read-only, since truncating a mapped file is SIGBUS. A setgid spool names the group of a
     * collector that runs as another user. */
    return draft->fd >= 0 && fchmod(draft->fd, status.st_mode & S_ISGID ? 0440 : 0400) == 0;
}

static bool draft_publish(const struct draft *draft, const char *suffix) {
    char name[sizeof(draft->name) + 8];
    snprintf(name, sizeof(name), "%.*s%s", (int)strcspn(draft->name, "."), draft->name, suffix);
    return renameat(draft->directory, draft->name, draft->directory, name) == 0;
}

/* The program may need the last of the file system more than we do. */
static bool has_room(int fd) {
    struct statvfs system;
    if (fstatvfs(fd, &system) < 0 || system.f_blocks == 0)
        return true;
    errno = ENOSPC;
    return system.f_bavail * system.f_frsize >=
           LS_MIN(LEAVE_FREE_BYTES, system.f_blocks * system.f_frsize / 4);
}

/* The same for all of a process's segments. Kept here, since the file could be written to. */
static size_t mapped_size;

struct ls_segment *ls_segment_create(const struct ls_identity *identity) {
    struct ls_ring rings[LS_RING_COUNT] = {0};
    for (int i = 0; i < LS_RING_COUNT; i++) {
        rings[i].offset = i ? rings[i - 1].offset + rings[i - 1].size : RINGS_OFFSET;
        rings[i].size = i == LS_RING_SPANS && identity->traced ? TRACED_SPANS_BYTES : ring_sizes[i];
    }
    size_t size = rings[LS_RING_COUNT - 1].offset + rings[LS_RING_COUNT - 1].size;
    LS_STORE(mapped_size, size);

    /* The lock belongs to the open file, which the mapping keeps after the descriptor is closed. */
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct ls_segment *segment = MAP_FAILED;
    struct draft draft;
    if (draft_open(&draft, size) && has_room(draft.fd) && ftruncate(draft.fd, (off_t)size) == 0 &&
        (errno = posix_fallocate(draft.fd, 0, sizeof(*segment))) == 0 &&
        fcntl(draft.fd, F_OFD_SETLK, &lock) == 0)
        segment = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, draft.fd, 0);

    if (segment != MAP_FAILED) {
        segment->identity = *identity;
        segment->identity.magic = LS_SEGMENT_MAGIC;
        segment->identity.version = LS_SEGMENT_VERSION;
        segment->identity.id = draft.id;
        segment->activity.since_ns = segment->status.seen_ns = identity->start_ns;
        segment->activity.phase = LS_PHASE_STARTUP;
        memcpy(segment->rings, rings, sizeof(rings));
        if (!draft_publish(&draft, LS_SEGMENT_SUFFIX)) {
            munmap(segment, size);
            segment = MAP_FAILED;
        }
    }
    draft_close(&draft);
    return segment == MAP_FAILED ? NULL : segment;
}

void ls_segment_unmap(struct ls_segment *segment) {
    munmap(segment, LS_LOAD(mapped_size));
}

void ls_segment_disown(struct ls_segment *segment) {
    char header[offsetof(struct ls_segment, summaries)];
    memcpy(header, segment, sizeof(header));
    if (mmap(segment, LS_LOAD(mapped_size), PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED)
        memcpy(segment, header, sizeof(header));
}

void ls_segment_leave_note(const char *reason) {
    char program[256] = "", text[768];
    /* Not argv[0], which a program can fill with anything. */
    if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
        strcpy(program, "unknown");
    program[strcspn(program, "\n")] = '\0';
    int length =
        snprintf(text, sizeof(text), "%d\n%s\n%.400s\n", getpid(), basename(program), reason);

    struct draft draft;
    if (draft_open(&draft, (uint64_t)length) && write(draft.fd, text, (size_t)length) == length)
        draft_publish(&draft, LS_NOTE_SUFFIX);
    draft_close(&draft);
}

struct corpse {
    char name[48];
    uint64_t bytes, changed_ns;
    bool has_stalls;
};

/* The most valuable first: those with stalls, then the newest. */
static int by_value(const void *a, const void *b) {
    const struct corpse *x = a, *y = b;
    if (x->has_stalls != y->has_stalls)
        return y->has_stalls - x->has_stalls;
    return (x->changed_ns < y->changed_ns) - (x->changed_ns > y->changed_ns);
}

static bool examine(int directory, const char *name, struct corpse *corpse) {
    struct stat status;
    struct ls_ring rings[LS_RING_COUNT] = {0};
    if (strlen(name) >= sizeof(corpse->name) ||
        !(ls_spool_name_is(name, LS_SEGMENT_SUFFIX) || ls_spool_name_is(name, LS_NOTE_SUFFIX)))
        return false;
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool dead = fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                !ls_spool_segment_is_live(fd) &&
                pread(fd, rings, sizeof(rings), offsetof(struct ls_segment, rings)) >= 0;
    close(fd);
    if (dead) {
        snprintf(corpse->name, sizeof(corpse->name), "%s", name);
        corpse->bytes = (uint64_t)status.st_blocks * 512;
        corpse->changed_ns = ls_timespec_ns(&status.st_ctim);
        corpse->has_stalls = rings[LS_RING_STALLS].head || rings[LS_RING_SAMPLES].head;
    }
    return dead;
}

void ls_segment_prune(void) {
    DIR *directory = opendir(spool);
    if (!directory)
        return;
    uint64_t budget = DEAD_SEGMENTS_MOST_BYTES;
    struct statvfs system;
    if (fstatvfs(dirfd(directory), &system) == 0 && system.f_blocks)
        budget = LS_MIN(budget, system.f_blocks * system.f_frsize / 4);

    size_t entries = 0, count = 0;
    while (readdir(directory))
        entries++;
    /* A few files are never worth opening. */
    struct corpse *corpses = entries > 16 ? calloc(entries, sizeof(*corpses)) : NULL;
    if (corpses) {
        rewinddir(directory);
        for (struct dirent *entry; count < entries && (entry = readdir(directory));)
            count += examine(dirfd(directory), entry->d_name, &corpses[count]);
        qsort(corpses, count, sizeof(*corpses), by_value);
        uint64_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            kept += corpses[i].bytes;
            if (kept > budget)
                unlinkat(dirfd(directory), corpses[i].name, 0);
        }
    }
    free(corpses);
    closedir(directory);
}
