#include "http/parameters.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "http/connections/bounds.h"

struct parser {
    const char *path, *allowed;
    struct ls_parameters *out;
    bool sides;    /* Which names this pass takes: those with a side, or the plain ones. */
    uint64_t seen; /* A bit for each allowed name. */
    int rc;
    struct ls_error *err;
};

static int position_of(const char *name, size_t length, const char *names) {
    for (int position = 0; *names; position++) {
        size_t word = strcspn(names, " ");
        if (word == length && memcmp(names, name, length) == 0)
            return position;
        names += word + 1;
    }
    return -1;
}

/* A query string reads "+" as a space, which would turn "+2s" (into the run) into "2s" (ago) and
 * break the zone of "2027-01-02T10:00+01:00". */
static void restore_plus(char *instant) {
    char *time = strchr(instant, 'T');
    char *space = *instant == ' ' || !time ? instant : strchr(time, ' ');
    if (space && *space == ' ' && isdigit((unsigned char)space[1]))
        *space = '+';
}

static int set(struct ls_selector *selector, const char *field, const char *value,
               struct ls_error *err) {
    char copy[LS_HTTP_MOST_TARGET_BYTES];
    if (strcmp(field, "since") != 0 && strcmp(field, "until") != 0)
        return ls_selector_set(selector, field, value, err);
    snprintf(copy, sizeof(copy), "%s", value);
    restore_plus(copy);
    return ls_selector_set(selector, field, copy, err);
}

static int apply(struct parser *parser, const char *name, const char *value) {
    struct ls_parameters *out = parser->out;
    struct ls_error cause;
    int rc = 0;
    if (strcmp(name, "format") == 0) {
        out->format = value;
    } else if (parser->sides) {
        rc = set(*name == 'a' ? &out->baseline : &out->selector, name + 2, value, &cause);
    } else {
        rc = set(&out->selector, name, value, &cause);
        out->baseline = out->selector;
    }
    return rc < 0 ? ls_fail(parser->err, rc, "parameter '%s': %s", name, cause.message) : 0;
}

static int take(struct parser *parser, const char *name, size_t name_size, const char *value,
                size_t value_size) {
    int position = position_of(name, name_size, parser->allowed);
    if (position < 0)
        return ls_fail(parser->err, -EINVAL, "unknown parameter '%.80s'; %s takes: %.*s", name,
                       parser->path, *parser->allowed ? (int)strlen(parser->allowed) - 1 : 4,
                       *parser->allowed ? parser->allowed : "none");
    bool has_side = name[1] == '.';
    parser->out->has_sides |= has_side;
    if (has_side != parser->sides)
        return 0;
    if (parser->seen >> position & 1)
        return ls_fail(parser->err, -EINVAL, "parameter '%s' is given twice", name);
    parser->seen |= UINT64_C(1) << position;
    if (!value || !value_size)
        return ls_fail(parser->err, -EINVAL, "parameter '%s' needs a value", name);
    if (strlen(value) != value_size)
        return ls_fail(parser->err, -EINVAL, "parameter '%s' holds a NUL byte", name);
    return apply(parser, name, value);
}

static enum MHD_Result visit(void *context, LS_UNUSED enum MHD_ValueKind kind, const char *name,
                             size_t name_size, const char *value, size_t value_size) {
    struct parser *parser = context;
    /* A doubled "&" gives an empty one. */
    if (name_size || value)
        parser->rc = take(parser, name, name_size, value, value_size);
    return parser->rc == 0 ? MHD_YES : MHD_NO;
}

int ls_parameters_parse(const struct ls_request *request, const char *allowed,
                        struct ls_parameters *parameters, struct ls_error *err) {
    *parameters = (struct ls_parameters){0};
    struct parser parser = {request->path, allowed, parameters, .err = err};
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, visit, &parser);
    /* A side's own values win, wherever they stand. */
    parser.sides = true;
    if (parser.rc == 0 && parameters->has_sides)
        MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, visit, &parser);
    return parser.rc;
}
