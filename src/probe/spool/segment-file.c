#include "probe/spool/segment-file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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
    const char *spool = ls_process_spool();
    if (!spool)
        return false;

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
    if (!ls_room_take(sizeof(*segment), LS_ROOM_ESSENTIAL))
        return NULL;
    if (draft_open(&draft, size) && ftruncate(draft.fd, (off_t)size) == 0 &&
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

void ls_segment_unmap(struct ls_segment *segment) {
    munmap(segment, LS_LOAD(mapped_size));
    ls_room_give(sizeof(*segment));
}

void ls_segment_disown(struct ls_segment *segment) {
    char header[offsetof(struct ls_segment, summaries)];
    memcpy(header, segment, sizeof(header));
    if (mmap(segment, LS_LOAD(mapped_size), PROT_READ | PROT_WRITE,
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
    if (draft_open(&draft, (uint64_t)length) && write(draft.fd, text, (size_t)length) == length)
        draft_publish(&draft, LS_NOTE_SUFFIX);
    draft_close(&draft);
    errno = saved_errno;
}
