#include "probe/spool/segment-file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/hash.h"
#include "core/spool.h"
#include "probe/host/process.h"
#include "probe/spool/room.h"

#define KB UINT64_C(1024)
#define MB (1024 * KB)
#define RINGS_OFFSET ((sizeof(struct ls_segment) + 64 * KB - 1) / (64 * KB) * (64 * KB))

/* A minute of back-to-back stalls at the default threshold fits each ring. */
static const uint64_t ring_sizes[LS_RING_COUNT] = {
    [LS_RING_STALLS] = MB, [LS_RING_SPANS] = 256 * KB, [LS_RING_SAMPLES] = 2 * MB};
#define TRACED_SPANS_BYTES (32 * MB)

/* A file that is being written under a temporary name. */
struct draft {
    int directory, fd;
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

static uint64_t new_id(void) {
    uint64_t id;
    return getrandom(&id, sizeof(id), GRND_NONBLOCK) < 0 ? ls_wall_ns() ^ (uint64_t)gettid() << 40
                                                         : id;
}

static uint64_t first_owner; /* Of the spool, plus 1. */

void ls_segment_forget_spool(void) {
    LS_STORE(first_owner, 0);
}

/* Once a spool in /dev/shm has been deleted, anyone can make another of its name, and be given
 * segments, which hold stack bytes. */
static bool is_trusted(const struct stat *spool) {
    uint64_t owner = (uint64_t)spool->st_uid + 1, first = 0;
    __atomic_compare_exchange_n(&first_owner, &first, owner, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    errno = EPERM;
    return !first || first == owner || spool->st_uid == 0 || spool->st_uid == geteuid();
}

#define NAME_FORMAT "%d-%016" PRIx64

static bool draft_open(struct draft *draft, uint64_t id, uint64_t size) {
    draft->directory = draft->fd = -1;
    struct rlimit limit;
    /* Growing a file past this limit raises SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        errno = EFBIG;
        return false;
    }
    const char *spool = ls_process_spool();
    if (!spool)
        return false;

    struct stat status;
    draft->directory = open(spool, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (draft->directory < 0 || fstat(draft->directory, &status) < 0 || !is_trusted(&status))
        return false;
    snprintf(draft->name, sizeof(draft->name), NAME_FORMAT LS_DRAFT_SUFFIX, getpid(), id);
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

/* Returns the size of the whole. */
static size_t lay_out(struct ls_ring rings[LS_RING_COUNT], bool traced) {
    for (int i = 0; i < LS_RING_COUNT; i++) {
        rings[i].offset = i ? rings[i - 1].offset + rings[i - 1].size : RINGS_OFFSET;
        rings[i].size = i == LS_RING_SPANS && traced ? TRACED_SPANS_BYTES : ring_sizes[i];
    }
    return rings[LS_RING_COUNT - 1].offset + rings[LS_RING_COUNT - 1].size;
}

size_t ls_segment_size(bool traced) {
    return lay_out((struct ls_ring[LS_RING_COUNT]){0}, traced);
}

/* The lock belongs to the open file, which the mapping keeps after the descriptor is closed. */
static struct ls_segment *draft_map(struct draft *draft, uint64_t id, size_t size) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (!draft_open(draft, id, size) || ftruncate(draft->fd, (off_t)size) < 0 ||
        (errno = posix_fallocate(draft->fd, 0, sizeof(struct ls_segment))) ||
        fcntl(draft->fd, F_OFD_SETLK, &lock) < 0)
        return MAP_FAILED;
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, draft->fd, 0);
}

struct ls_segment *ls_segment_create(const struct ls_identity *identity) {
    struct ls_ring rings[LS_RING_COUNT] = {0};
    size_t size = lay_out(rings, identity->traced);
    struct draft draft;
    uint64_t id = new_id();
    if (!ls_room_take(sizeof(struct ls_segment), LS_ROOM_ESSENTIAL))
        return NULL;
    struct ls_segment *segment = draft_map(&draft, id, size);
    if (segment != MAP_FAILED) {
        segment->identity = *identity;
        segment->identity.magic = LS_SEGMENT_MAGIC;
        segment->identity.version = LS_SEGMENT_VERSION;
        segment->identity.id = id;
        segment->activity.since_ns = segment->status.seen_ns = identity->start_ns;
        segment->activity.phase = LS_PHASE_STARTUP;
        segment->clock_skew_ns = ls_clock_skew_ns();
        segment->born_wall_ns = ls_process_born_ns();
        memcpy(segment->rings, rings, sizeof(rings));
        if (!draft_publish(&draft, LS_SEGMENT_SUFFIX)) {
            munmap(segment, size);
            segment = MAP_FAILED;
        }
    }
    draft_close(&draft);
    if (segment != MAP_FAILED)
        return segment;
    ls_room_give(sizeof(*segment));
    return NULL;
}

bool ls_segment_is_missing(const struct ls_segment *segment) {
    char path[PATH_MAX];
    const char *spool = ls_process_spool();
    return spool && segment->identity.pid == (uint32_t)getpid() &&
           snprintf(path, sizeof(path), "%s/" NAME_FORMAT LS_SEGMENT_SUFFIX, spool, getpid(),
                    segment->identity.id) < PATH_MAX &&
           access(path, F_OK) < 0 && errno == ENOENT && access(spool, W_OK | X_OK) == 0;
}

static bool copy_out(const struct draft *draft, const struct ls_segment *segment, const void *from,
                     size_t size) {
    return pwrite(draft->fd, from, size, (const char *)from - (const char *)segment) ==
           (ssize_t)size;
}

/* The new file is in place before the old one loses its lock, so a collector that is still reading
 * the old one finds where the loop has gone. */
bool ls_segment_put_back(struct ls_segment *segment, size_t size,
                         const struct ls_ring_writer *const writers[LS_RING_COUNT]) {
    size_t used = sizeof(*segment);
    for (int i = 0; i < LS_RING_COUNT; i++)
        used += writers[i]->backed;
    if (!ls_room_take(used, LS_ROOM_ESSENTIAL))
        return false;
    ls_room_give(used);

    struct draft draft;
    struct ls_segment *copy = draft_map(&draft, segment->identity.id, size);
    bool is_back = copy != MAP_FAILED;
    for (int i = 0; i < LS_RING_COUNT; i++)
        is_back = is_back && copy_out(&draft, segment, writers[i]->bytes, writers[i]->backed);
    is_back = is_back && copy_out(&draft, segment, segment, sizeof(*segment)) &&
              draft_publish(&draft, LS_SEGMENT_SUFFIX) &&
              mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, segment) != MAP_FAILED;
    if (!is_back && copy != MAP_FAILED)
        munmap(copy, size);
    draft_close(&draft);
    return is_back;
}

void ls_segment_unmap(struct ls_segment *segment, size_t size) {
    munmap(segment, size);
    ls_room_give(sizeof(*segment));
}

void ls_segment_disown(struct ls_segment *segment, size_t size) {
    char header[offsetof(struct ls_segment, summaries)];
    memcpy(header, segment, sizeof(header));
    if (mmap(segment, size, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED)
        memcpy(segment, header, sizeof(header));
}

void ls_segment_leave_note(const char *reason) {
    /* A program can make a loop for every request, and one note says it all. */
    static uint64_t said;
    uint64_t saying = ls_hash((uint64_t)getpid(), reason, strlen(reason));
    if (__atomic_exchange_n(&said, saying, __ATOMIC_RELAXED) == saying)
        return;
    int saved_errno = errno;
    char program[256] = "", text[768];
    /* Not argv[0], which a program can fill with anything. */
    if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
        strcpy(program, "unknown");
    program[strcspn(program, "\n")] = '\0';
    int length =
        snprintf(text, sizeof(text), "%d\n%s\n%.400s\n", getpid(), basename(program), reason);

    struct draft draft;
    if (draft_open(&draft, new_id(), (uint64_t)length) &&
        (write(draft.fd, text, (size_t)length) == length || errno == ENOSPC))
        draft_publish(&draft, LS_NOTE_SUFFIX);
    draft_close(&draft);
    errno = saved_errno;
}
