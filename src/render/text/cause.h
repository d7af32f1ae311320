/* Causes and their frames. */
#ifndef LS_RENDER_TEXT_CAUSE_H
#define LS_RENDER_TEXT_CAUSE_H

#include "analysis/findings/findings.h"
#include "render/text/terminal.h"

/* "src/import.js:10", relative to the working directory or from a dependency's name on. The
 * library's name for a native frame with no source, else "". */
struct ls_phrase ls_text_place(const struct ls_site *site);

/* "importRows import.js:10" for a table's cell; "" for no culprit. */
struct ls_phrase ls_text_brief_culprit(const struct ls_cause *cause);

/* "412 ms", after a ">" if it never ended. */
struct ls_phrase ls_text_length(const struct ls_cause *cause);

/* A line of source, after its number. */
void ls_text_source(struct ls_terminal *out, uint32_t number, const char *text, unsigned indent);

/* The culprit, its line, the related frames, the explanation and the advice. */
void ls_text_diagnosis(struct ls_terminal *out, const struct ls_diagnosis *diagnosis,
                       unsigned indent);

/* One line about a stall, open or not: its kind, length so far, phase and culprit. */
void ls_text_alert(FILE *stream, const struct ls_cause *cause);

/* The same for a finding's longest cause, with what the others add to the picture. */
void ls_text_finding(struct ls_terminal *out, const struct ls_finding *finding, unsigned indent);

struct ls_phrase ls_text_route(const struct ls_route *route);

#endif
