/* A JavaScript stack as it is gathered, innermost frame first. A deep one is cut, but never before
 * it has reached the application's own code. */
#ifndef LS_JS_STACK_H
#define LS_JS_STACK_H

#include "recorder/frames.h"

enum { LS_JS_STACK_DEPTH = 100 };

struct ls_js_stack {
    bool has_application; /* A frame that is neither Node's nor a dependency's. */
    bool has_script;      /* A frame that is not Node's. */
    bool skipping, full;
    size_t limit;
    struct ls_frames frames;
};

/* The name that install.cjs gives itself. Its frames are left out. */
#define LS_OWN_SCRIPT "node:loopscope"

void ls_js_stack_clear(struct ls_js_stack *stack);

/* Offers the next frame by its file. If this returns true, add it. Stop once the stack is `full`.
 */
bool ls_js_stack_wants(struct ls_js_stack *stack, const char *file);

/* `place` gives the position, and as its address the script's text in V8's heap. */
void ls_js_stack_add(struct ls_js_stack *stack, const char *name, const char *file,
                     struct ls_raw_frame place);

/* Positions in Node's own scripts are not looked up: they cost time and explain nothing. */
bool ls_js_file_is_nodes(const char *file);

/* `rough` was read during a native call and `exact` some time after it. Where the two still agree,
 * the callers have not moved, so `better` takes them from `exact`. Returns false if nowhere. */
bool ls_js_stack_merge(const struct ls_frames *rough, const struct ls_frames *exact,
                       struct ls_frames *better);

#endif
