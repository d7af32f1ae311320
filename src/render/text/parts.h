/* What several commands print about runs, loops and phases. */
#ifndef LS_RENDER_TEXT_PARTS_H
#define LS_RENDER_TEXT_PARTS_H

#include "analysis/amount.h"
#include "analysis/phrase.h"
#include "query/intervals/overview.h"
#include "render/text/table.h"

/* "server.js (pid 4242, worker)". */
struct ls_phrase ls_text_process(const struct ls_loop_row *loop);

/* "node server.js", or the daemon with its window. */
struct ls_phrase ls_text_subject(const struct ls_scope *scope);

/* The length of its window. */
struct ls_text ls_text_window(const struct ls_scope *scope);

/* Says so if that is wider than was asked for. */
void ls_text_widening(struct ls_terminal *out, const struct ls_scope *scope);

/* Adds ", 3 times (983 ms in all)", unless it was once. */
void ls_text_add_times(struct ls_phrase *line, uint64_t count, uint64_t total_ns);

/* The phases that took any time. `passes`, which has one for each phase, adds their p99 and
 * maximum; it may be NULL. */
void ls_text_phases(struct ls_terminal *out, const struct ls_usage *usage,
                    const struct ls_passes *passes);

/* A table of loops, for ls_table_print. */
struct libscols_table *ls_loop_table_new(void);
void ls_loop_table_add(struct libscols_table *table, const struct ls_loop_view *view);

#endif
