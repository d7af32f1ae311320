#include "probe/spool/room.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "probe/host/process.h"

#define MB (UINT64_C(1) << 20)

static uint64_t taken;

/* A process never holds more than it leaves free. That alone would let ten processes take ten
 * elevenths, and they cannot see each other's files. So spare room also ends while the file system
 * is less than half full, by enough for the essentials of the loops that start later. */
static uint64_t to_leave_free(uint64_t size, enum ls_room_need need) {
    return need == LS_ROOM_SPARE ? LS_MIN(size / 8 * 5, 1024 * MB) : LS_MIN(size / 4, 16 * MB);
}

bool ls_room_take(uint64_t bytes, enum ls_room_need need) {
    const char *spool = ls_process_spool();
    uint64_t held = __atomic_add_fetch(&taken, bytes, __ATOMIC_RELAXED);
    struct statvfs system;
    bool allowed = need == LS_ROOM_ESSENTIAL;
    if (spool && statvfs(spool, &system) == 0)
        allowed = system.f_blocks == 0 ||
                  ls_minus(system.f_bavail * system.f_frsize, bytes) >=
                      LS_MAX(held, to_leave_free(system.f_blocks * system.f_frsize, need));
    if (!allowed) {
        ls_room_give(bytes);
        errno = ENOSPC;
    }
    return allowed;
}

void ls_room_give(uint64_t bytes) {
    __atomic_sub_fetch(&taken, bytes, __ATOMIC_RELAXED);
}
