#include "probe/recorder/identity.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/duration.h"
#include "core/spool.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;

/* What all of this process's loops have in common. */
static struct ls_identity common;
static char service_by_default[sizeof(common.service)];

static void copy_text(char *into, size_t size, const char *text) {
    if (text && *text)
        snprintf(into, size, "%s", text);
}

static void read_environment(void) {
    const char *threshold = getenv(LS_ENV_THRESHOLD), *trace = getenv(LS_ENV_TRACE);
    const char *sample_hz = getenv(LS_ENV_SAMPLE_HZ);
    if (!threshold || ls_duration_parse(threshold, &common.threshold_ns, NULL) < 0)
        common.threshold_ns = LS_THRESHOLD_DEFAULT_NS;
    common.threshold_ns = LS_MAX(common.threshold_ns, LS_THRESHOLD_LEAST_NS);
    common.traced = trace && strcmp(trace, "1") == 0;
    unsigned long hz = sample_hz ? strtoul(sample_hz, NULL, 10) : 0;
    common.sample_hz = (uint32_t)LS_MIN(hz, LS_SAMPLE_HZ_MOST);
    if (readlink("/proc/self/exe", common.program, sizeof(common.program) - 1) < 0)
        copy_text(common.program, sizeof(common.program), "unknown");
    copy_text(service_by_default, sizeof(service_by_default), getenv("OTEL_SERVICE_NAME"));
    copy_text(common.service, sizeof(common.service), getenv(LS_ENV_SERVICE));
}

struct ls_identity ls_identity_make(enum ls_source source, const char *version, const char *script,
                                    const char *service) {
    pthread_once(&once, read_environment);
    struct ls_identity identity = common;
    identity.source = source;
    copy_text(identity.runtime, sizeof(identity.runtime), version);
    copy_text(identity.script, sizeof(identity.script), script);
    if (!*identity.service)
        copy_text(identity.service, sizeof(identity.service),
                  service && *service ? service : service_by_default);
    return identity;
}

void ls_identity_stamp(struct ls_identity *identity) {
    identity->pid = (uint32_t)getpid();
    identity->parent_pid = (uint32_t)getppid();
    identity->tid = (uint32_t)gettid();
    identity->thread = identity->tid == identity->pid ? LS_THREAD_MAIN : LS_THREAD_WORKER;
    identity->start_ns = ls_monotonic_ns();
    identity->start_wall_ns = ls_wall_ns();
}
