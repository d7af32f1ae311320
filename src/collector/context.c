#include "collector/context.h"

#include <stdio.h>

#include "core/utf8.h"

static bool has_key(const struct ls_record_label *label, const char *key) {
    return label->key_size == strlen(key) && memcmp(label->key, key, label->key_size) == 0;
}

bool ls_request_read(const struct ls_record *record, struct ls_request_facts *request) {
    *request = (struct ls_request_facts){0};
    if (!record || ls_record_body_size(record) < sizeof(struct ls_request_record))
        return false;
    request->id = ((const struct ls_request_record *)(record + 1))->id;
    struct ls_record_label label;
    for (size_t at = 0; ls_label_next(record, &at, &label);) {
        char value[LS_ROUTE_BYTES];
        ls_utf8_repair(value, sizeof(value), label.value, label.value_size);
        if (has_key(&label, LS_LABEL_ROUTE))
            memcpy(request->route, value, strlen(value) + 1);
        else if (has_key(&label, LS_LABEL_TRACEPARENT))
            request->trace = ls_trace_context_parse(value);
    }
    return request->id && request->id <= INT64_MAX && strstr(request->route, " ");
}

/* The kernel's names for these have a number that differs from run to run, and helps nobody. */
static const char *in_words(const char *name) {
    static const char *const kinds[][2] = {
        {"pipe:[", "a pipe"},       {"socket:[", "a socket"}, {"/dev/pts/", "a terminal"},
        {"/dev/tty", "a terminal"}, {"anon_inode:", ""},
    };
    for (size_t i = 0; i < LS_COUNTOF(kinds); i++) {
        if (strncmp(name, kinds[i][0], strlen(kinds[i][0])) == 0)
            return kinds[i][1];
    }
    return name;
}

bool ls_call_target_read(const struct ls_record *record, char target[LS_TARGET_BYTES]) {
    static const char *const streams[] = {"stdin, ", "stdout, ", "stderr, "};
    if (!record || ls_record_body_size(record) < sizeof(struct ls_call_target))
        return false;
    const struct ls_call_target *call = (const void *)(record + 1);
    char name[LS_TARGET_BYTES - sizeof("stdout, ")];
    ls_utf8_repair(name, sizeof(name), (const char *)(call + 1),
                   ls_record_body_size(record) - sizeof(*call));
    const char *what = call->descriptor < 0 ? name : in_words(name);
    snprintf(target, LS_TARGET_BYTES, "%s%s",
             (uint64_t)call->descriptor < LS_COUNTOF(streams) ? streams[call->descriptor] : "",
             what);
    return *what;
}
