/* What the commands that read share: running a query, and taking values out of its document. */
#ifndef LS_READER_H
#define LS_READER_H

#include "cli/command.h"
#include "cli/terminal.h"
#include "core/format.h"
#include "query/query.h"

typedef void ls_render_fn(struct ls_terminal *out, const json_t *document);

/* Runs `query` on the command's database. */
int ls_read_document(const struct ls_args *args, const struct ls_selector *selector,
                     ls_query_fn *query, json_t **document, struct ls_error *err);

/* Prints the document on stdout, as JSON or through `render`, and frees it. */
void ls_show_document(const struct ls_args *args, json_t *document, ls_render_fn *render);

/* Both of the above. Returns the exit status. */
int ls_read_and_show(const struct ls_args *args, const struct ls_selector *selector,
                     ls_query_fn *query, ls_render_fn *render);

/* These accept a missing object or key, and null: they then give NULL, "", NAN, 0 and false. */
const json_t *ls_get(const json_t *object, const char *key);
const char *ls_get_text(const json_t *object, const char *key);
double ls_get_number(const json_t *object, const char *key);
uint64_t ls_get_count(const json_t *object, const char *key);
bool ls_get_flag(const json_t *object, const char *key);

/* Whether the text under `key` is `text`. */
bool ls_says(const json_t *object, const char *key, const char *text);

/* These format a value, and give "?" for one that is unknown. */
struct ls_text ls_show_ms(const json_t *object, const char *key);
struct ls_text ls_show_count(const json_t *object, const char *key);
struct ls_text ls_show_share(const json_t *object, const char *key);
struct ls_text ls_show_time(const json_t *object, const char *key);
struct ls_text ls_show_clock(const json_t *object, const char *key); /* Without the date. */
/* By the object's `unit`: ms, share or count. */
struct ls_text ls_show_amount(const json_t *object, const char *key);
struct ls_text ls_show_id(const json_t *object, const char *key); /* Without separators. */

/* Like json_array_foreach, for a document that is not to be changed. */
#define LS_EACH(item, array)                                                                       \
    for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++)           \
        for (const json_t *(item) = json_array_get(array, item##_index); item; (item) = NULL)

#endif
