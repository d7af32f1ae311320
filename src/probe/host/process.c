#include "probe/host/process.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/attachment.h"
#include "core/spool.h"

static char spool[PATH_MAX];
static int spool_error;
static unsigned without;
static bool profiles;
static char adopted[LS_SETTINGS_BYTES];
static pthread_once_t once = PTHREAD_ONCE_INIT;

static bool unmarked = true;
bool *ls_process_is_marked = &unmarked;

const char *ls_process_variable(const char *name) {
    size_t length = strlen(name);
    for (const char *at = adopted; *at; at += strlen(at) + 1) {
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return at + length + 1;
    }
    return getenv(name);
}

static void configure(void) {
    const char *parts = ls_process_variable(LS_ENV_WITHOUT);
    ls_parts_parse(parts ? parts : "", &without, NULL);
    if (without >> LS_PART_THREAD & 1)
        without |= 1 << LS_PART_STACKS;
    /* The checkpoints of V8's queue are where a request's context ends. */
    if (without & (1 << LS_PART_STACKS | 1 << LS_PART_QUEUES))
        without |= 1 << LS_PART_REQUESTS;
    const char *hz = ls_process_variable(LS_ENV_SAMPLE_HZ);
    profiles = !(without >> LS_PART_STACKS & 1) && (!hz || !*hz || strtoul(hz, NULL, 10) > 0);
    if (*adopted)
        snprintf(spool, sizeof(spool), "%s", ls_process_variable(LS_ENV_SPOOL));
    spool_error = *adopted ? 0 : -ls_spool_find(spool, sizeof(spool));
}

void ls_process_configure(void) {
    pthread_once(&once, configure);
}

void ls_process_adopt(const char *settings) {
    size_t size = 0;
    while (settings[size] && size + strlen(settings + size) + 1 < sizeof(adopted))
        size += strlen(settings + size) + 1;
    *(char *)mempcpy(adopted, settings, size) = '\0';
    ls_process_configure();
    configure();
}

const char *ls_process_spool(void) {
    ls_process_configure();
    if (spool_error)
        errno = spool_error;
    return spool_error ? NULL : spool;
}

unsigned ls_process_without(void) {
    ls_process_configure();
    return without;
}

uint64_t ls_process_born_ns(void) {
    const char *born = *adopted ? ls_process_variable(LS_ENV_BORN) : NULL;
    return born ? strtoull(born, NULL, 10) : 0;
}

bool ls_process_profiles(void) {
    ls_process_configure();
    return profiles;
}

extern void __tsan_init(void) __attribute__((weak));

bool ls_process_has_tsan(void) {
    return __tsan_init;
}

static void mark_again(void) {
    *ls_process_is_marked = true;
}

/* The kernel zeroes the page in every child. Comparing process ids would cost a system call, and
 * be wrong in a new pid namespace. */
void ls_process_mark(void) {
    bool *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    *page = true;
    pthread_atfork(NULL, NULL, mark_again);
    madvise(page, 1, MADV_WIPEONFORK);
    /* Pairs with ls_process_is_clone. */
    LS_RELEASE(ls_process_is_marked, page);
}
