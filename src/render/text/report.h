/* The report. */
#ifndef LS_RENDER_TEXT_REPORT_H
#define LS_RENDER_TEXT_REPORT_H

#include "analysis/report.h"
#include "render/text/terminal.h"

/* The database that a command reads unless it is told another. */
#define LS_DEFAULT_DB "loopscope.db"

/* `db` is its database as the user named it, for the command that the report suggests next. */
void ls_text_report(struct ls_terminal *out, const struct ls_report *report, const char *db);

/* Only the faults, or the notes if there are none, and what was not measured. */
void ls_text_findings(struct ls_terminal *out, const struct ls_report *report);

#endif
