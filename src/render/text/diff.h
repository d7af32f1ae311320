/* Two reports side by side. */
#ifndef LS_RENDER_TEXT_DIFF_H
#define LS_RENDER_TEXT_DIFF_H

#include "analysis/diff.h"
#include "render/text/terminal.h"

void ls_text_diff(struct ls_terminal *out, const struct ls_diff *diff);

#endif
