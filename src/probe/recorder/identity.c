#include "probe/recorder/identity.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/duration.h"
#include "core/number.h"
#include "core/spool.h"
#include "probe/host/process.h"

/* What all of this process's loops have in common. */
static struct ls_identity common;
static char service_by_default[sizeof(common.service)];
static char pm2_name[sizeof(common.service)], pm2_path[sizeof(common.script)];
static char directory[sizeof(common.script)];

static void copy_text(char *into, size_t size, const char *text) {
    if (text && *text)
        snprintf(into, size, "%s", text);
}

/* From a JSON string's opening quote to just past its closing one, or to the end of the text. */
static const char *skip_string(const char *at) {
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at + (*at == '"');
}

/* Where the value of one of a JSON object's own members starts, or NULL. The text is that of
 * JSON.stringify, so there is no space in it. */
static const char *find_member(const char *at, const char *key) {
    size_t length = strlen(key);
    for (int depth = 0; *at;) {
        if (*at != '"') {
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
            at++;
            continue;
        }
        const char *text = at + 1;
        at = skip_string(at);
        if (depth == 1 && *at == ':' && (size_t)(at - text) == length + 1 &&
            memcmp(text, key, length) == 0)
            return at + 1;
    }
    return NULL;
}

/* Anything but a string without control characters gives an empty one. */
static void copy_json_string(char *into, size_t size, const char *at) {
    size_t used = 0;
    bool valid = *at++ == '"';
    for (; valid && *at != '"' && used + 1 < size; at++) {
        bool escaped = *at == '\\';
        at += escaped;
        valid = escaped ? *at == '"' || *at == '\\' : *at != '\0';
        into[used++] = *at;
    }
    into[valid ? used : 0] = '\0';
}

/* In cluster mode, pm2 starts a process with its daemon's environment. The application's own comes
 * as JSON in `pm2_env`, which pm2's script spreads over the rest only after we have started. */
static void copy_variable(char *into, size_t size, const char *name) {
    const char *pending = getenv("pm2_env");
    const char *value = pending ? find_member(pending, name) : NULL;
    if (value)
        copy_json_string(into, size, value);
    else
        copy_text(into, size, ls_process_variable(name));
}

static void read_pm2(void) {
    copy_variable(pm2_path, sizeof(pm2_path), "pm_exec_path");
    if (!*pm2_path)
        return;
    copy_variable(pm2_name, sizeof(pm2_name), "name");
    /* pm2 gives a whole command line to a shell, and by default names it after that line. Its
     * arguments may be secrets. */
    const char *command = basename(pm2_path);
    if (strchr(pm2_name, ' ') && (strcmp(command, "bash") == 0 || strcmp(command, "sh") == 0))
        *pm2_name = '\0';
}

static void read_directory(void) {
    /* In cluster mode we are still in the directory of pm2's daemon. The C library's getcwd is
     * avoided because it can fall back on opening each folder above. */
    if (getenv("pm2_env"))
        copy_variable(directory, sizeof(directory), "pm_cwd");
    else if (syscall(SYS_getcwd, directory, sizeof(directory)) < 0)
        *directory = '\0';
}

void ls_identity_add_fact(struct ls_identity *identity, const char *label, const char *value) {
    size_t used = strlen(identity->script) + 1, room = sizeof(identity->script);
    while (used < room && identity->script[used])
        used += strlen(identity->script + used) + 1;
    if (*value && strlen(label) + strlen(value) < room - used)
        snprintf(identity->script + used, room - used, "%s%s", label, value);
}

uint64_t ls_identity_threshold_ns(void) {
    const char *text = ls_process_variable(LS_ENV_THRESHOLD);
    uint64_t ns;
    if (!text || ls_duration_parse(text, &ns, NULL) < 0)
        ns = LS_THRESHOLD_DEFAULT_NS;
    return LS_MAX(ns, LS_THRESHOLD_LEAST_NS);
}

static void read_environment(void) {
    const char *trace = ls_process_variable(LS_ENV_TRACE);
    const char *sample_hz = ls_process_variable(LS_ENV_SAMPLE_HZ);
    common = (struct ls_identity){.threshold_ns = ls_identity_threshold_ns()};
    common.traced = trace && ls_switch_parse(trace, NULL) > 0;
    unsigned long hz = sample_hz ? strtoul(sample_hz, NULL, 10) : 0;
    common.sample_hz = (uint32_t)LS_MIN(hz, LS_SAMPLE_HZ_MOST);
    if (readlink("/proc/self/exe", common.program, sizeof(common.program) - 1) < 0)
        copy_text(common.program, sizeof(common.program), "unknown");
    copy_variable(service_by_default, sizeof(service_by_default), "OTEL_SERVICE_NAME");
    copy_variable(common.service, sizeof(common.service), LS_ENV_SERVICE);
    read_pm2();
    read_directory();
}

void ls_identity_refresh(void) {
    read_environment();
}

struct ls_identity ls_identity_make(enum ls_source source, const char *version, const char *script,
                                    const char *service) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    struct ls_identity identity = common;
    identity.source = source;
    copy_text(identity.runtime, sizeof(identity.runtime), version);
    copy_text(identity.script, sizeof(identity.script), script);
    ls_identity_add_fact(&identity, "pm2.name=", pm2_name);
    ls_identity_add_fact(&identity, "pm2.path=", pm2_path);
    ls_identity_add_fact(&identity, "cwd=", directory);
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
