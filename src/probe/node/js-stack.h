/* A JavaScript stack as it is gathered, innermost frame first. A deep one is cut, but never before
 * it has reached the application's own code. */
#ifndef LS_JS_STACK_H
#define LS_JS_STACK_H

#include "probe/spool/frames.h"
#include "v8/awaiters.h"
#include "v8/walk.h"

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

/* Where in a script a frame is: its line, or else what lets a collector find that. */
struct ls_js_place {
    enum ls_frame_kind kind;
    uint64_t source; /* The script's text in V8's heap, or 0 if the place is of no interest. */
    uint32_t line, column;
    bool approximate;
    struct ls_raw_script script;
    char callee[LS_FRAME_MOST_NAME];
};

_Static_assert(offsetof(struct ls_js_place, callee) ==
                   offsetof(struct ls_js_place, script) + sizeof(struct ls_raw_script),
               "laid out as a frame's extra bytes");

/* The frame's address is `source`, until ls_scripts_publish. */
void ls_js_stack_add(struct ls_js_stack *stack, const char *name, const char *file,
                     const struct ls_js_place *place);

/* Stands for a regular expression's generated code, which has no frame and no symbol. */
void ls_js_stack_add_regexp(struct ls_js_stack *stack);

/* A visitor for ls_walk_frames. */
bool ls_js_stack_add_frame(void *stack, const struct ls_walk_frame *frame);

/* Adds the function that a microtask runs, if it has a script. */
void ls_js_stack_add_job(struct ls_js_stack *stack, const struct ls_heap *heap, ls_tagged job,
                         struct ls_heap_function *scratch);

/* Adds the application's awaiters, unless the stack has one of its frames. */
void ls_js_stack_add_awaiters(struct ls_js_stack *stack, const struct ls_heap *heap,
                              const struct ls_running_job *running);

#endif
