#include "launch/environment.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/duration.h"
#include "core/number.h"
#include "core/part.h"
#include "core/spool.h"
#include "launch/probes.h"

enum { MOST_OWN_VARIABLES = 8 };

struct builder {
    char **entries; /* Has room for all that will be set, and for the closing NULL. */
    size_t count;
    bool failed;
};

static size_t count_entries(char *const *entries) {
    size_t count = 0;
    while (entries && entries[count])
        count++;
    return count;
}

/* The entry that has the name of `entry`, or the end. */
static char **find(const struct builder *builder, const char *entry) {
    size_t length = strcspn(entry, "=");
    char **slot = builder->entries;
    while (*slot && (strncmp(*slot, entry, length) != 0 || (*slot)[length] != '='))
        slot++;
    return slot;
}

static const char *value_of(const struct builder *builder, const char *name) {
    const char *entry = *find(builder, name);
    return entry ? entry + strlen(name) + 1 : "";
}

LS_PRINTF(2, 3) static void set(struct builder *builder, const char *format, ...) {
    char *entry;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&entry, format, args);
    va_end(args);
    if (length < 0) {
        builder->failed = true;
        return;
    }
    char **slot = find(builder, entry);
    builder->count += !*slot;
    free(*slot);
    *slot = entry;
}

enum place { FIRST, LAST };

/* Adds to a list, unless an outer loopscope already has. */
static void add(struct builder *builder, const char *name, const char *item, const char *separator,
                enum place place) {
    const char *items = value_of(builder, name);
    if (!strstr(items, item))
        set(builder, "%s=%s%s%s", name, place == FIRST ? item : items, *items ? separator : "",
            place == FIRST ? items : item);
}

static void add_probes(struct builder *builder, const char *directory) {
    char item[PATH_MAX + 64];
    /* Last, because sanitizers and allocators insist on being first. */
    snprintf(item, sizeof(item), "%s/" LS_PROBE_PRELOAD, directory);
    add(builder, "LD_PRELOAD", item, ":", LAST);
    add(builder, "ASAN_OPTIONS", "verify_asan_link_order=0", ":", FIRST);
}

static void add_settings(struct builder *builder, const struct ls_probe_settings *settings) {
    if (settings->spool)
        set(builder, LS_ENV_SPOOL "=%s", settings->spool);
    if (settings->service)
        set(builder, LS_ENV_SERVICE "=%s", settings->service);
    if (settings->threshold_ns)
        set(builder, LS_ENV_THRESHOLD "=%" PRIu64 "ns", settings->threshold_ns);
    if (settings->sample_hz)
        set(builder, LS_ENV_SAMPLE_HZ "=%s", settings->sample_hz);
    if (settings->without)
        set(builder, LS_ENV_WITHOUT "=%s", settings->without);
    if (settings->trace)
        set(builder, LS_ENV_TRACE "=1");
}

/* A probe prints nothing, so this is the last chance to say it plainly. */
static int check_settings(const struct builder *builder, const struct ls_probe_settings *settings,
                          struct ls_error *err) {
    const char *text = value_of(builder, LS_ENV_THRESHOLD);
    struct ls_error reason;
    uint64_t ns;
    if (*text && ls_duration_parse(text, &ns, &reason) < 0)
        return ls_fail(err, -EINVAL, LS_ENV_THRESHOLD ": %s", reason.message);
    if (ls_switch_parse(value_of(builder, LS_ENV_TRACE), &reason) < 0)
        return ls_fail(err, -EINVAL, LS_ENV_TRACE ": %s", reason.message);
    unsigned parts;
    if (ls_parts_parse(value_of(builder, LS_ENV_WITHOUT), &parts, &reason) < 0)
        return ls_fail(err, -EINVAL, "%s: %s", settings->without ? "--without" : LS_ENV_WITHOUT,
                       reason.message);
    return 0;
}

int ls_environment_make(const struct ls_probe_settings *settings, char ***out,
                        struct ls_error *err) {
    char directory[PATH_MAX];
    int rc = ls_probes_find(directory, err);
    if (rc < 0)
        return rc;
    size_t inherited = count_entries(environ), extra = count_entries(settings->extra);
    struct builder builder = {
        .entries = calloc(inherited + extra + MOST_OWN_VARIABLES + 1, sizeof(char *))};
    if (!builder.entries)
        return ls_fail(err, -ENOMEM, "out of memory");

    while (builder.count < inherited &&
           (builder.entries[builder.count] = strdup(environ[builder.count])))
        builder.count++;
    builder.failed = builder.count < inherited;
    for (size_t i = 0; i < extra; i++)
        set(&builder, "%s", settings->extra[i]);
    add_settings(&builder, settings);
    add_probes(&builder, directory);

    rc = builder.failed ? ls_fail(err, -ENOMEM, "out of memory")
                        : check_settings(&builder, settings, err);
    if (rc < 0)
        ls_environment_free(builder.entries);
    else
        *out = builder.entries;
    return rc;
}

int ls_settings_make(const struct ls_probe_settings *settings, char *block, size_t size,
                     struct ls_error *err) {
    static const char *const inherited[] = {LS_ENV_THRESHOLD, LS_ENV_SAMPLE_HZ, LS_ENV_WITHOUT,
                                            LS_ENV_TRACE};
    size_t extra = count_entries(settings->extra), used = 0;
    struct builder builder = {.entries = calloc(extra + MOST_OWN_VARIABLES + 1, sizeof(char *))};
    if (!builder.entries)
        return ls_fail(err, -ENOMEM, "out of memory");
    for (size_t i = 0; i < LS_COUNTOF(inherited); i++) {
        if (getenv(inherited[i]))
            set(&builder, "%s=%s", inherited[i], getenv(inherited[i]));
    }
    for (size_t i = 0; i < extra; i++)
        set(&builder, "%s", settings->extra[i]);
    add_settings(&builder, settings);

    int rc = builder.failed ? ls_fail(err, -ENOMEM, "out of memory")
                            : check_settings(&builder, settings, err);
    for (char **entry = builder.entries; rc == 0 && *entry; entry++) {
        if (strlen(*entry) + 2 > size - used)
            rc = ls_fail(err, -EINVAL, "%.*s is too long", (int)strcspn(*entry, "="), *entry);
        else
            used = (size_t)(stpcpy(block + used, *entry) + 1 - block);
    }
    block[used] = '\0';
    ls_environment_free(builder.entries);
    return rc;
}

void ls_environment_free(char **environment) {
    for (char **entry = environment; entry && *entry; entry++)
        free(*entry);
    free(environment);
}
