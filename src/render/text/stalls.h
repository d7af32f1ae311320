/* A page of stalls, and one in full. */
#ifndef LS_RENDER_TEXT_STALLS_H
#define LS_RENDER_TEXT_STALLS_H

#include "analysis/stalls.h"
#include "render/text/terminal.h"

void ls_text_stall_page(struct ls_terminal *out, const struct ls_stall_page *page);
void ls_text_stall_detail(struct ls_terminal *out, const struct ls_stall_detail *detail);

/* Innermost first, with the application's frames marked. `sources` has a line or NULL for each
 * frame, and may itself be NULL. With it, the reader is after the script, and V8's insides are cut.
 */
void ls_text_stack(struct ls_terminal *out, const struct ls_trace *trace,
                   const char *const *sources);

#endif
