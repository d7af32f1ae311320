/* Collects frames into a stack that owns its strings. */
#ifndef LS_SYMBOLS_BUILDER_H
#define LS_SYMBOLS_BUILDER_H

#include "core/stack.h"
#include "symbols/slice.h"

/* A frame whose strings are still borrowed. */
struct ls_draft {
    enum ls_frame_kind kind;
    struct ls_slice function, file, module;
    uint32_t line, column;
    bool approximate, ignored;
    uint32_t fingerprint;
};

/* Zero-initialised is empty. Large, but only the part in use is ever touched. */
struct ls_builder {
    struct ls_stack stack;
    size_t used;
    char strings[LS_STACK_MOST_FRAMES * (LS_FRAME_MOST_NAME + 2 * LS_FRAME_MOST_PATH)];
};

void ls_builder_reset(struct ls_builder *builder);

/* Copies the frame, repairing and shortening its strings. Does nothing once the stack is full. */
void ls_builder_add(struct ls_builder *builder, const struct ls_draft *draft);

#endif
