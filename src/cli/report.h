/* Reports for the commands that record. They read through `store`, on its thread, and see only
 * what has been committed. */
#ifndef LS_CLI_REPORT_H
#define LS_CLI_REPORT_H

#include <stdio.h>

#include "core/error.h"

struct ls_selector;
struct ls_store;

/* Prints what `loopscope report --run RUN` would. */
int ls_print_report(struct ls_store *store, int64_t run, FILE *stream, struct ls_error *err);

/* Prints only the faults, or the notes if there are none, for any selection. */
int ls_print_findings(struct ls_store *store, const struct ls_selector *selector, FILE *stream,
                      struct ls_error *err);

/* Prints one line about the stall with this id in the database, open or not: its kind, length so
 * far, phase and culprit. */
int ls_print_stall_line(struct ls_store *store, int64_t stall, FILE *stream, struct ls_error *err);

#endif
