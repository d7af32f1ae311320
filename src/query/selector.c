#include "query/selector.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/duration.h"
#include "core/metric.h"
#include "core/number.h"
#include "query/instant.h"
#include "query/kind.h"

static int parse_number(const char *name, const char *value, uint64_t least, uint64_t most,
                        uint64_t *number, struct ls_error *err) {
    if (ls_number_parse(value, number, NULL) < 0)
        return ls_fail(err, -EINVAL, "%s must be a whole number, not '%s'", name, value);
    if (*number < least)
        return ls_fail(err, -EINVAL, "%s must be at least %llu", name, (unsigned long long)least);
    if (*number > most)
        return ls_fail(err, -EINVAL, "%s must be at most %llu", name, (unsigned long long)most);
    return 0;
}

static int parse_id(const char *name, const char *value, int64_t *id, struct ls_error *err) {
    uint64_t number;
    int rc = parse_number(name, value + (*value == '#'), 1, INT64_MAX, &number, err);
    if (rc == 0)
        *id = (int64_t)number;
    return rc;
}

/* Finds `value` among the first `count` names, or fails with a list of them. */
static int parse_choice(const char *what, const char *value, const char *(*name_of)(unsigned),
                        unsigned count, unsigned *choice, struct ls_error *err) {
    char known[300] = "";
    for (unsigned i = 0; i < count; i++) {
        if (strcasecmp(name_of(i), value) == 0) {
            *choice = i;
            return 0;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof(known) - used, "%s%s", i ? ", " : "", name_of(i));
    }
    return ls_fail(err, -EINVAL, "unknown %s '%.80s': use one of %s", what, value, known);
}

static const char *metric_name(unsigned metric) {
    return ls_metrics[metric].name;
}

static const char *kind_name(unsigned kind) {
    return ls_kinds[kind].name;
}

static const char *order_name(unsigned order) {
    return (const char *[]){"worst", "newest", "oldest"}[order];
}

static int set_run(struct ls_selector *selector, const char *value, struct ls_error *err) {
    if (strcasecmp(value, "latest") == 0)
        selector->run = 0;
    else if (strcasecmp(value, "previous") == 0)
        selector->run = LS_RUN_PREVIOUS;
    else if (parse_id("run", value, &selector->run, NULL) < 0)
        return ls_fail(err, -EINVAL, "run must be a run's number, latest or previous, not '%s'",
                       value);
    return 0;
}

static int set_loop(struct ls_selector *selector, const char *value, struct ls_error *err) {
    return parse_id("loop", value, &selector->loop, err);
}

static int set_stall(struct ls_selector *selector, const char *value, struct ls_error *err) {
    return parse_id("a stall's id", value, &selector->stall, err);
}

static int set_service(struct ls_selector *selector, const char *value, struct ls_error *err) {
    size_t length = strlen(value);
    if (length == 0 || length >= sizeof(selector->service))
        return ls_fail(err, -EINVAL, "a service's name has 1 to %zu bytes",
                       sizeof(selector->service) - 1);
    memcpy(selector->service, value, length + 1);
    return 0;
}

static int set_route(struct ls_selector *selector, const char *value, struct ls_error *err) {
    static const char blanks[] = " \t\r\n";
    const char *method = value + strspn(value, blanks);
    size_t method_size = strcspn(method, "/ \t\r\n");
    const char *path = method + method_size + strspn(method + method_size, blanks);
    size_t size = strlen(path);
    while (size > 0 && strchr(blanks, path[size - 1]))
        size--;
    if (*path != '/')
        return ls_fail(err, -EINVAL,
                       "a route is like /orders/:id or 'GET /orders/:id', not '%.80s'", value);
    if (method_size + 1 + size >= sizeof(selector->route))
        return ls_fail(err, -EINVAL, "a route has under %zu bytes", sizeof(selector->route));
    snprintf(selector->route, sizeof(selector->route), "%.*s%s%.*s", (int)method_size, method,
             method_size ? " " : "", (int)size, path);
    for (size_t i = 0; i < method_size; i++)
        selector->route[i] = (char)toupper((unsigned char)method[i]);
    return 0;
}

static int set_since(struct ls_selector *selector, const char *value, struct ls_error *err) {
    return ls_instant_parse(value, &selector->since, err);
}

static int set_until(struct ls_selector *selector, const char *value, struct ls_error *err) {
    return ls_instant_parse(value, &selector->until, err);
}

static int set_metric(struct ls_selector *selector, const char *value, struct ls_error *err) {
    /* What the report's table calls them. */
    static const char *const columns[][2] = {
        {"callbacks", "callback"}, {"nextTick", "tick"}, {"microtasks", "microtask"}};
    for (size_t i = 0; i < LS_COUNTOF(columns); i++)
        value = strcasecmp(value, columns[i][0]) == 0 ? columns[i][1] : value;
    selector->has_metric = true;
    return parse_choice("metric", value, metric_name, LS_METRIC_COUNT, &selector->metric, err);
}

static int set_phase(struct ls_selector *selector, const char *value, struct ls_error *err) {
    selector->has_phase = true;
    return parse_choice("phase", value, ls_phase_name, LS_PHASE_COUNT, &selector->phase, err);
}

static int set_kind(struct ls_selector *selector, const char *value, struct ls_error *err) {
    selector->has_kind = true;
    return parse_choice("kind", value, kind_name, LS_KIND_COUNT, &selector->kind, err);
}

static int set_order(struct ls_selector *selector, const char *value, struct ls_error *err) {
    unsigned order = selector->order;
    int rc = parse_choice("order", value, order_name, LS_ORDER_OLDEST + 1, &order, err);
    selector->order = order;
    return rc;
}

static int set_step(struct ls_selector *selector, const char *value, struct ls_error *err) {
    int rc = ls_duration_parse(value, &selector->step_ns, err);
    if (rc == 0 && selector->step_ns == 0)
        return ls_fail(err, -EINVAL, "step must be longer than 0");
    return rc;
}

static int set_limit(struct ls_selector *selector, const char *value, struct ls_error *err) {
    return parse_number("limit", value, 1, LS_MOST_LIMIT, &selector->limit, err);
}

static int set_offset(struct ls_selector *selector, const char *value, struct ls_error *err) {
    return parse_number("offset", value, 0, INT32_MAX, &selector->offset, err);
}

static const struct {
    const char *name;
    int (*set)(struct ls_selector *selector, const char *value, struct ls_error *err);
} fields[] = {
    {"run", set_run},     {"loop", set_loop},     {"service", set_service}, {"since", set_since},
    {"until", set_until}, {"metric", set_metric}, {"phase", set_phase},     {"kind", set_kind},
    {"stall", set_stall}, {"step", set_step},     {"limit", set_limit},     {"offset", set_offset},
    {"order", set_order}, {"route", set_route},
};

int ls_selector_set(struct ls_selector *selector, const char *name, const char *value,
                    struct ls_error *err) {
    for (size_t i = 0; i < LS_COUNTOF(fields); i++) {
        if (strcmp(fields[i].name, name) == 0)
            return fields[i].set(selector, value, err);
    }
    return ls_fail(err, -EINVAL, "unknown parameter '%s'", name);
}
