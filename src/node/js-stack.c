#include "node/js-stack.h"

#include <string.h>

/* How many frames to keep from the application's innermost one on, past a cut. */
#define FRAMES_AFTER_CUT 16

bool ls_js_file_is_nodes(const char *file) {
    return strncmp(file, "node:", strlen("node:")) == 0;
}

void ls_js_stack_clear(struct ls_js_stack *stack) {
    stack->has_application = stack->has_script = stack->skipping = stack->full = false;
    stack->limit = LS_JS_STACK_DEPTH;
    ls_frames_clear(&stack->frames);
}

bool ls_js_stack_wants(struct ls_js_stack *stack, const char *file) {
    if (strcmp(file, LS_OWN_SCRIPT) == 0)
        return false;
    bool script = *file && !ls_js_file_is_nodes(file);
    bool application = script && !strstr(file, "/node_modules/");
    /* Half the bytes are kept free for what follows a cut. */
    bool room = stack->frames.count < stack->limit &&
                (stack->has_application || stack->frames.size < sizeof(stack->frames.bytes) / 2);
    if (!room && !stack->skipping) {
        ls_frames_add(&stack->frames, &(struct ls_raw_frame){.kind = LS_FRAME_OMITTED}, "", "");
        stack->skipping = true;
        stack->full = stack->has_application;
    }
    if (stack->skipping && (stack->full || !application))
        return false;
    if (stack->skipping) {
        stack->skipping = false;
        stack->limit = stack->frames.count + FRAMES_AFTER_CUT;
    }
    stack->has_script |= script;
    stack->has_application |= application;
    return true;
}

void ls_js_stack_add(struct ls_js_stack *stack, const char *name, const char *file,
                     struct ls_raw_frame place) {
    place.kind = LS_FRAME_JS;
    place.name_size = (uint16_t)strlen(name);
    place.file_size = (uint16_t)strlen(file);
    stack->full |= !ls_frames_add(&stack->frames, &place, name, file);
}

static bool same_function(const struct ls_raw_frame *a, const struct ls_raw_frame *b) {
    return a->kind == b->kind && a->name_size == b->name_size && a->file_size == b->file_size &&
           memcmp(ls_raw_frame_name(a), ls_raw_frame_name(b),
                  (size_t)a->name_size + a->file_size) == 0;
}

/* The first frame of `frames` after `after` that is in the same function as `wanted`. */
static const struct ls_raw_frame *find(const struct ls_frames *frames,
                                       const struct ls_raw_frame *after,
                                       const struct ls_raw_frame *wanted) {
    while ((after = ls_frames_next(frames, after)) && !same_function(after, wanted))
        continue;
    return after;
}

/* `exact` also has the functions that were inlined, so `rough` need only be a subsequence. */
static bool callers_agree(const struct ls_frames *rough, const struct ls_raw_frame *from,
                          const struct ls_frames *exact, const struct ls_raw_frame *match) {
    while (match && (from = ls_frames_next(rough, from)) && from->kind == LS_FRAME_JS)
        match = find(exact, match, from);
    return match;
}

bool ls_js_stack_merge(const struct ls_frames *rough, const struct ls_frames *exact,
                       struct ls_frames *better) {
    ls_frames_clear(better);
    for (const struct ls_raw_frame *frame = NULL; (frame = ls_frames_next(rough, frame));) {
        if (frame->kind != LS_FRAME_JS)
            break;
        ls_frames_append(better, frame);
        const struct ls_raw_frame *match = find(exact, NULL, frame);
        if (match && callers_agree(rough, frame, exact, match)) {
            while ((match = ls_frames_next(exact, match)))
                ls_frames_append(better, match);
            return true;
        }
    }
    return false;
}
