#include "cli/reader.h"

#include <string.h>

#include "store/store.h"

static const struct ls_text unknown = {"?"};

int ls_read_document(const struct ls_args *args, const struct ls_selector *selector,
                     ls_query_fn *query, json_t **document, struct ls_error *err) {
    struct ls_store *store;
    int rc = ls_store_open(args->db, LS_STORE_READ, &store, err);
    if (rc < 0)
        return rc;
    rc = query(store, selector, document, err);
    ls_store_close(store);
    return rc;
}

void ls_show_document(const struct ls_args *args, json_t *document, ls_render_fn *render) {
    struct ls_terminal out = ls_terminal_of(stdout);
    if (args->json) {
        json_dumpf(document, stdout, LS_JSON_FLAGS | JSON_INDENT(2));
        putchar('\n');
    } else {
        render(&out, document);
    }
    json_decref(document);
}

int ls_read_and_show(const struct ls_args *args, const struct ls_selector *selector,
                     ls_query_fn *query, ls_render_fn *render) {
    json_t *document;
    struct ls_error err;
    int rc = ls_read_document(args, selector, query, &document, &err);
    if (rc < 0)
        return ls_command_fail(rc, &err);
    ls_show_document(args, document, render);
    return 0;
}

struct ls_text ls_show_ms(const json_t *object, const char *key) {
    return ls_get(object, key) ? ls_format_ms(ls_get_number(object, key)) : unknown;
}

struct ls_text ls_show_count(const json_t *object, const char *key) {
    return ls_get(object, key) ? ls_format_count(ls_get_count(object, key)) : unknown;
}

struct ls_text ls_show_share(const json_t *object, const char *key) {
    return ls_get(object, key) ? ls_format_share(ls_get_number(object, key)) : unknown;
}

struct ls_text ls_show_time(const json_t *object, const char *key) {
    double ms = ls_get_number(object, key);
    return ms > 0 && ms < 1e13 ? ls_format_time((uint64_t)ms * LS_MS) : unknown;
}

struct ls_text ls_show_clock(const json_t *object, const char *key) {
    struct ls_text time = ls_show_time(object, key);
    const char *space = strchr(time.text, ' ');
    if (space)
        memmove(time.text, space + 1, strlen(space));
    return time;
}

struct ls_text ls_show_amount(const json_t *object, const char *key) {
    const char *unit = ls_get_text(object, "unit");
    if (strcmp(unit, "ms") == 0)
        return ls_show_ms(object, key);
    return strcmp(unit, "share") == 0 ? ls_show_share(object, key) : ls_show_count(object, key);
}

struct ls_text ls_show_id(const json_t *object, const char *key) {
    struct ls_text id = unknown;
    if (ls_get(object, key))
        snprintf(id.text, sizeof(id.text), "%llu", (unsigned long long)ls_get_count(object, key));
    return id;
}
