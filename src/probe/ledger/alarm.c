#include "probe/ledger/alarm.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"

uint32_t ls_alarm_is_parked;

static uint32_t rings;
static uint64_t slept_ns, woke_ns;
static struct ls_freeze last_freeze;

void ls_alarm_ring(void) {
    int saved_errno = errno;
    LS_STORE(ls_alarm_is_parked, 0);
    __atomic_add_fetch(&rings, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &rings, FUTEX_WAKE_PRIVATE, 1);
    errno = saved_errno;
}

uint32_t ls_alarm_count(void) {
    return __atomic_load_n(&rings, __ATOMIC_SEQ_CST);
}

void ls_alarm_sleep(uint32_t count, uint64_t deadline_ns) {
    struct timespec deadline = ls_ns_timespec(deadline_ns);
    LS_STORE(woke_ns, UINT64_MAX);
    LS_STORE(slept_ns, ls_monotonic_ns());
    syscall(SYS_futex, &rings, FUTEX_WAIT_BITSET_PRIVATE, count,
            deadline_ns == UINT64_MAX ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    LS_STORE(woke_ns, ls_monotonic_ns());
    uint64_t due_ns = LS_MAX(deadline_ns, slept_ns);
    if (ls_minus(woke_ns, due_ns) > LS_FROZEN_AFTER_NS)
        last_freeze = (struct ls_freeze){due_ns, woke_ns};
}

struct ls_freeze ls_alarm_last_freeze(void) {
    return last_freeze;
}

uint64_t ls_alarm_overslept_ns(uint64_t due_ns, uint64_t now) {
    uint64_t from_ns = LS_LOAD(slept_ns), to_ns = LS_LOAD(woke_ns);
    return ls_minus(LS_MIN(to_ns, now), LS_MAX(from_ns, due_ns));
}
