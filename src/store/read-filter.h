/* Binds a filter for the readers of this folder. */
#ifndef LS_STORE_READ_FILTER_H
#define LS_STORE_READ_FILTER_H

#include "store/read.h"
#include "store/rows.h"

/* ?1 is the run, ?2 the loop or 0, ?3 and ?4 the window, and ?5 is `extra`, which the statement
 * must use. */
static inline struct ls_rows ls_read_filtered(struct ls_store *store, const char *sql,
                                              const struct ls_filter *filter,
                                              struct ls_bound extra) {
    return (struct ls_rows){store,
                            LS_SQL(store, sql, LS_INT(filter->run), LS_INT(filter->loop),
                                   LS_INT(LS_MIN(filter->since_ns, LS_END_OF_TIME_NS)),
                                   LS_INT(LS_MIN(filter->until_ns, LS_END_OF_TIME_NS)), extra)};
}

/* The statement at its next row, or NULL. */
static inline sqlite3_stmt *ls_read_next(struct ls_rows *rows) {
    return ls_sql_row(rows->store, rows->statement) ? rows->statement : NULL;
}

#endif
