/* The screen of `loopscope top`. Curses must have been started. */
#ifndef LS_RENDER_TEXT_TOP_H
#define LS_RENDER_TEXT_TOP_H

#include "analysis/listing.h"
#include "analysis/stalls.h"

struct ls_top {
    struct ls_listing listing;
    struct ls_stall_page latest;
    struct ls_error error; /* Of the last update, or empty. */
    size_t first;          /* The loop at the top. */
    bool paused;
};

/* Call once, before drawing. */
void ls_top_set_colours(void);

void ls_top_draw(const struct ls_top *top);

#endif
