/* The runs, and the loops of one. */
#ifndef LS_RENDER_TEXT_LIST_H
#define LS_RENDER_TEXT_LIST_H

#include "analysis/listing.h"
#include "query/runs.h"
#include "render/text/terminal.h"

void ls_text_list(struct ls_terminal *out, const struct ls_run_list *list,
                  const struct ls_listing *listing);

#endif
