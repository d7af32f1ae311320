/* Finds the line on which one function calls another, from the script's text in the heap. V8 builds
 * its own tables of positions only when it is asked for a stack, which it cannot be during a native
 * call. Calls must not overlap. */
#ifndef LS_CALL_SITE_H
#define LS_CALL_SITE_H

#include "node/heap.h"
#include "recorder/frames.h"

struct ls_call_site {
    uint32_t line, column; /* From 1; 0 if the text cannot be read. */
    bool approximate;      /* The function has no one call by that name, so this is its start. */
    bool mentioned;        /* It has some call by that name. */
};

struct ls_call_site ls_call_site_find(const struct ls_heap_function *caller, const char *callee);

/* The last loop that begins before the frame's position in the same function, if there is one
 * nearby. The frame's address is its script's text. */
struct ls_call_site ls_call_site_loop_before(const struct ls_raw_frame *frame);

#endif
