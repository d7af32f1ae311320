/* A dump of a process. */
#ifndef LS_RENDER_TEXT_DUMP_H
#define LS_RENDER_TEXT_DUMP_H

#include "analysis/dump.h"
#include "render/text/terminal.h"

void ls_text_dump(struct ls_terminal *out, const struct ls_dump *dump);

#endif
