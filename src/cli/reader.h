/* What the commands that read share: running a query, and showing the values in its document. */
#ifndef LS_READER_H
#define LS_READER_H

#include "cli/options/command.h"
#include "core/format.h"
#include "query/fields.h"
#include "render/json/documents.h"
#include "render/text/terminal.h"

typedef void ls_render_fn(struct ls_terminal *out, const json_t *document);

/* Runs `query` on the command's database. */
int ls_read_document(const struct ls_args *args, const struct ls_selector *selector,
                     ls_query_fn *query, json_t **document, struct ls_error *err);

/* Prints the document on stdout, as JSON or through `render`, and frees it. */
void ls_show_document(const struct ls_args *args, json_t *document, ls_render_fn *render);

/* Both of the above. Returns the exit status. */
int ls_read_and_show(const struct ls_args *args, const struct ls_selector *selector,
                     ls_query_fn *query, ls_render_fn *render);

/* These format a value, and give "?" for one that is unknown. */
struct ls_text ls_show_ms(const json_t *object, const char *key);
struct ls_text ls_show_count(const json_t *object, const char *key);
struct ls_text ls_show_share(const json_t *object, const char *key);
struct ls_text ls_show_time(const json_t *object, const char *key);
struct ls_text ls_show_clock(const json_t *object, const char *key); /* Without the date. */
/* By the object's `unit`: ms, share or count. */
struct ls_text ls_show_amount(const json_t *object, const char *key);
struct ls_text ls_show_id(const json_t *object, const char *key); /* Without separators. */

#endif
