/* The report's lines on busy time outside stalls. */
#ifndef LS_RENDER_TEXT_HOT_H
#define LS_RENDER_TEXT_HOT_H

#include "analysis/profile/hot.h"
#include "render/text/terminal.h"

void ls_text_hot(struct ls_terminal *out, const struct ls_hot *hot, bool after_stalls);

#endif
