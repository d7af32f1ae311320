/* The dashboard as one file that works offline. */
#ifndef LS_HTML_H
#define LS_HTML_H

#include <stdio.h>

#include "query/selector.h"

struct ls_store;

/* Writes the page with the documents of the selection, read as one snapshot on the store's thread.
 * Of a very large recording it holds the worst stalls and loops, and says so.
 *
 * Fails as a query does, before anything is written. Errors of `stream` are left in it, for the
 * caller to find when it closes it. */
int ls_html_report(struct ls_store *store, const struct ls_selector *selector, FILE *stream,
                   struct ls_error *err);

#endif
