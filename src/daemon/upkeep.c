#include "daemon/upkeep.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/clock.h"
#include "launch/files.h"
#include "render/text/terminal.h"
#include "store/tiers.h"

#define MB (UINT64_C(1) << 20)
#define BALLAST_BYTES (8 * MB)

#define MOST_LOG_BYTES (256 * MB)

/* Old rows are deleted often, so that each pass has little to do. Finding the stacks that nothing
 * uses reads them all, so that is rare. A size that could not be reached is not tried again every
 * second. */
#define EXPIRE_PERIOD_NS (10 * LS_SECOND)
#define PRUNE_PERIOD_NS LS_HOUR_NS
#define SHRINK_RETRY_NS (10 * LS_SECOND)

/* Each is one part in this many. */
enum {
    BALLAST_PART = 8,  /* Of a disk so small that BALLAST_BYTES would crowd it. */
    LOG_PART = 4,      /* Of --max-size: how far a long reader may make SQLite's log grow. */
    OVERDUE_PART = 10, /* Of a short --retain: how long data may outstay it. */
    SPARE_PART = 10, /* Of --max-size: freed beyond need, so that it is not needed again at once. */
};

/* Only with as much again to spare, or the ballast itself would fill the disk. */
static void lay_ballast(struct ls_upkeep *upkeep) {
    struct statvfs system;
    if (statvfs(ls_store_path(upkeep->store), &system) < 0)
        return;
    uint64_t bytes = LS_MIN(BALLAST_BYTES, system.f_blocks * system.f_frsize / BALLAST_PART);
    if (system.f_bavail * system.f_frsize < 2 * bytes)
        return;
    upkeep->disk_full = false;
    int fd = open(upkeep->ballast, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    upkeep->has_ballast = true;
    posix_fallocate(fd, 0, (off_t)bytes);
    close(fd);
}

void ls_upkeep_open(struct ls_upkeep *upkeep) {
    ls_path_format(upkeep->ballast, "%s-ballast", ls_store_path(upkeep->store));
    unlink(upkeep->ballast);
    lay_ballast(upkeep);
}

void ls_upkeep_close(struct ls_upkeep *upkeep) {
    if (upkeep->has_ballast)
        unlink(upkeep->ballast);
    upkeep->has_ballast = false;
}

int ls_upkeep_admit(struct ls_upkeep *upkeep, struct ls_error *err) {
    uint64_t most_bytes = LS_MIN(upkeep->most_bytes / LOG_PART, MOST_LOG_BYTES);
    if (ls_store_limit_log(upkeep->store, most_bytes))
        return 0;
    return ls_fail(err, -EBUSY,
                   "collection is paused until a long reader of %s ends its transaction",
                   ls_store_path(upkeep->store));
}

static void keep_age(struct ls_upkeep *upkeep, uint64_t now_ns) {
    uint64_t period_ns = upkeep->retention.retain_ns / OVERDUE_PART;
    ls_store_expire(upkeep->store, &upkeep->retention);
    upkeep->expire_ns = now_ns + LS_MIN(period_ns, EXPIRE_PERIOD_NS);
    if (now_ns >= upkeep->prune_ns) {
        ls_store_prune_stacks(upkeep->store);
        upkeep->prune_ns = now_ns + LS_MIN(period_ns, PRUNE_PERIOD_NS);
    }
}

static void keep_size(struct ls_upkeep *upkeep, uint64_t now_ns) {
    uint64_t bytes = upkeep->most_bytes - upkeep->most_bytes / SPARE_PART;
    if (ls_store_shrink(upkeep->store, &upkeep->retention, bytes, LS_SACRIFICE_HISTORY) ||
        ls_store_failed(upkeep->store))
        return;
    upkeep->shrink_ns = now_ns + SHRINK_RETRY_NS;
    if (!upkeep->said_too_large)
        ls_complain("%s stays above --max-size, so only the last seconds are being kept",
                    ls_store_path(upkeep->store));
    upkeep->said_too_large = true;
}

static int maintain(struct ls_upkeep *upkeep, uint64_t now_wall_ns, bool make_room,
                    struct ls_error *err) {
    struct ls_store *store = upkeep->store;
    uint64_t now_ns = ls_monotonic_ns();
    ls_store_begin(store, LS_STORE_WRITE);
    if (!upkeep->started)
        upkeep->epoch_ns = now_ns - ls_store_uptime_ns(store) - 1;
    upkeep->started |= !ls_store_failed(store);
    uint64_t offset_ns = now_wall_ns - now_ns;
    bool stepped = llabs((int64_t)(offset_ns - upkeep->offset_ns)) > (int64_t)LS_SECOND;
    bool too_large = now_ns >= upkeep->shrink_ns && ls_store_used_bytes(store) > upkeep->most_bytes;
    if (stepped || too_large || make_room || now_ns >= upkeep->expire_ns) {
        upkeep->offset_ns = offset_ns;
        ls_store_mark_clock(store, &upkeep->retention, now_ns - upkeep->epoch_ns, now_wall_ns);
        keep_age(upkeep, now_ns);
    }
    if (too_large)
        keep_size(upkeep, now_ns);
    ls_store_trim(store, upkeep->most_bytes);
    /* Someone else may have filled the disk, so this costs resolution but never history. */
    if (make_room)
        ls_store_shrink(store, &upkeep->retention, ls_minus(ls_store_used_bytes(store), MB),
                        LS_SACRIFICE_DETAIL);
    return ls_store_end(store, err);
}

int ls_upkeep_tend(struct ls_upkeep *upkeep, uint64_t now_wall_ns, int rc, struct ls_error *err) {
    if (rc == 0)
        rc = maintain(upkeep, now_wall_ns, false, err);
    if (rc == -ENOSPC) {
        upkeep->disk_full = true;
        ls_upkeep_close(upkeep);
        ls_store_limit_log(upkeep->store, 0);
        maintain(upkeep, now_wall_ns, true, NULL);
    }
    if (rc < 0)
        return rc;
    if (!upkeep->has_ballast)
        lay_ballast(upkeep);
    if (upkeep->disk_full)
        return ls_fail(err, -ENOSPC, "the disk is full: %s is living on its reserve",
                       ls_store_path(upkeep->store));
    return 0;
}
