/* How each budget fared. */
#ifndef LS_RENDER_TEXT_CHECK_H
#define LS_RENDER_TEXT_CHECK_H

#include "analysis/check.h"
#include "render/text/terminal.h"

void ls_text_check(struct ls_terminal *out, const struct ls_check *check);

#endif
