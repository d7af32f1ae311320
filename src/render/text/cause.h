/* The parts of documents that several commands print. */
#ifndef LS_VIEW_H
#define LS_VIEW_H

#include "analysis/phrase.h"
#include "cli/reader.h"

/* "src/import.js:10", relative to the working directory or from a dependency's name on. The
 * library's name for a native frame with no source, else "". */
struct ls_phrase ls_view_place(const json_t *frame);

/* "importRows  import.js:10" for a table's cell; "" for no culprit. */
struct ls_phrase ls_view_brief_culprit(const json_t *culprit);

/* "Microtask starvation: 412 ms in the poll phase", with the length under `length_key`. */
struct ls_phrase ls_view_headline(const json_t *stall, const char *length_key);

/* "server.js (pid 4242, worker)", for a loop, a stall or a finding. */
struct ls_phrase ls_view_process(const json_t *loop);

/* "node server.js", or the daemon with its window. */
struct ls_phrase ls_view_subject(const json_t *document);

/* The culprit, its line, what it called, the explanation and the advice. */
void ls_view_diagnosis(struct ls_terminal *out, const json_t *stall, unsigned indent);

/* The phases that took any time. `distributed` adds their p99 and maximum. */
void ls_view_phases(struct ls_terminal *out, const json_t *phases, bool distributed);

/* The first `most` of an array of loops. */
void ls_view_loops(struct ls_terminal *out, const json_t *loops, size_t most);

#endif
