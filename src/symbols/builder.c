#include "symbols/builder.h"

#include "core/utf8.h"

void ls_builder_reset(struct ls_builder *builder) {
    builder->stack.count = 0;
    builder->used = 0;
}

static const char *keep(struct ls_builder *builder, struct ls_slice text, size_t most) {
    char *copy = builder->strings + builder->used;
    builder->used += ls_utf8_repair(copy, most, text.data, text.size) + 1;
    return copy;
}

void ls_builder_add(struct ls_builder *builder, const struct ls_draft *draft) {
    if (builder->stack.count == LS_STACK_MOST_FRAMES)
        return;
    struct ls_frame *frame = &builder->stack.frames[builder->stack.count++];
    frame->kind = draft->kind;
    frame->function = keep(builder, draft->function, LS_FRAME_MOST_NAME);
    frame->file = keep(builder, draft->file, LS_FRAME_MOST_PATH);
    frame->module = keep(builder, draft->module, LS_FRAME_MOST_PATH);
    frame->line = draft->line;
    frame->column = draft->column;
    frame->approximate = draft->approximate;
    frame->ignored = draft->ignored;
    frame->fingerprint = draft->fingerprint;
}
