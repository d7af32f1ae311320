/* A metric's percentiles, and a chart of its distribution. */
#ifndef LS_RENDER_TEXT_HISTOGRAM_H
#define LS_RENDER_TEXT_HISTOGRAM_H

#include "query/intervals/distribution.h"
#include "render/text/terminal.h"

void ls_text_histogram(struct ls_terminal *out, const struct ls_percentiles *values);

#endif
