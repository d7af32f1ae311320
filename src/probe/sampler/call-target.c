#include "probe/sampler/call-target.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "probe/host/peek.h"

enum operand { NONE, DESCRIPTOR, FIRST_PATH, SECOND_PATH };

static enum operand operand_of(int call) {
    static const int on_descriptors[] = {
        SYS_read,     SYS_readv,   SYS_pread64,   SYS_preadv,     SYS_write,    SYS_writev,
        SYS_pwrite64, SYS_pwritev, SYS_recvfrom,  SYS_recvmsg,    SYS_sendto,   SYS_sendmsg,
        SYS_connect,  SYS_accept4, SYS_fsync,     SYS_fdatasync,  SYS_flock,    SYS_fcntl,
        SYS_ioctl,    SYS_fstat,   SYS_ftruncate, SYS_getdents64, SYS_sendfile, SYS_copy_file_range,
    };
    static const int on_paths[] = {SYS_openat,   SYS_newfstatat, SYS_statx,     SYS_faccessat,
                                   SYS_unlinkat, SYS_mkdirat,    SYS_readlinkat};
    for (size_t i = 0; i < LS_COUNTOF(on_descriptors); i++) {
        if (call == on_descriptors[i])
            return DESCRIPTOR;
    }
    for (size_t i = 0; i < LS_COUNTOF(on_paths); i++) {
        if (call == on_paths[i])
            return SECOND_PATH;
    }
#ifdef SYS_open
    if (call == SYS_open || call == SYS_access || call == SYS_unlink || call == SYS_rename)
        return FIRST_PATH;
#endif
    return NONE;
}

static bool isalnum_ascii(char c) {
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* A file may be named after an upload's id or a session's token. Such a run of letters and digits
 * becomes a star. Returns the new size. */
static size_t mask_ids(char *name, size_t size) {
    enum { SHORTEST_ID = 8 };
    size_t kept = 0;
    for (size_t at = 0, end; at < size; at = end) {
        bool has_digit = false;
        for (end = at; end < size && isalnum_ascii(name[end]); end++)
            has_digit |= name[end] <= '9';
        end += end == at;
        bool is_id = has_digit && end - at >= SHORTEST_ID;
        memmove(name + kept, is_id ? "*" : name + at, is_id ? 1 : end - at);
        kept += is_id ? 1 : end - at;
    }
    return kept;
}

size_t ls_call_target_find(const struct ls_target *target, const char *folder, pid_t tid,
                           const struct ls_thread_status *status, struct ls_call_record *record) {
    *record = (struct ls_call_record){{-1}, ""};
    enum operand operand = status->state == LS_STATE_BLOCKED ? operand_of(status->syscall) : NONE;
    ssize_t size = 0;
    if (operand == DESCRIPTOR) {
        /* The watchdog has a table of descriptors of its own. */
        char link[64];
        record->call.descriptor = (int)status->arguments[0];
        snprintf(link, sizeof(link), "%s/task/%d/fd/%d", folder, tid, (int)record->call.descriptor);
        size = syscall(SYS_readlinkat, AT_FDCWD, link, record->name, sizeof(record->name));
    } else if (operand != NONE) {
        size_t read = ls_target_read(target, status->arguments[operand == SECOND_PATH],
                                     record->name, sizeof(record->name));
        size = (ssize_t)strnlen(record->name, read);
    }
    return size > 0 ? sizeof(record->call) + mask_ids(record->name, (size_t)size) : 0;
}

uint64_t ls_call_target_write(struct ls_sample_ring *ring, const struct ls_thread_handle *thread,
                              const struct ls_thread_status *status) {
    struct ls_call_record record;
    struct ls_target self = ls_peek_target(NULL);
    size_t size = ls_call_target_find(&self, "/proc/self", thread->tid, status, &record);
    /* Once the call has returned, its descriptor or its memory may be something else's. */
    if (!size || ls_clock_ns(thread->cpu_clock) != status->times.cpu_ns)
        return LS_NO_RECORD;
    return ls_sample_ring_share(ring, LS_RECORD_TARGET, &record, size);
}
