#include "probe/node/js-stack.h"

#include <string.h>

#include "core/script-role.h"

/* How many frames to keep from the application's innermost one on, past a cut. */
#define FRAMES_AFTER_CUT 16

void ls_js_stack_clear(struct ls_js_stack *stack) {
    stack->has_application = stack->has_script = stack->skipping = stack->full = false;
    stack->limit = LS_JS_STACK_DEPTH;
    ls_frames_clear(&stack->frames);
}

bool ls_js_stack_wants(struct ls_js_stack *stack, const char *file) {
    if (strcmp(file, LS_OWN_SCRIPT) == 0)
        return false;
    bool script = !ls_script_is_runtime(file);
    bool application = script && !ls_script_is_dependency(file);
    /* Half the bytes are kept free for what follows a cut. */
    bool room = stack->frames.count < stack->limit &&
                (stack->has_application || stack->frames.size < sizeof(stack->frames.bytes) / 2);
    if (!room && !stack->skipping) {
        ls_frames_add(&stack->frames, &(struct ls_raw_frame){.kind = LS_FRAME_OMITTED}, "", "",
                      NULL);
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
                     const struct ls_js_place *place) {
    struct ls_raw_frame frame = {.kind = place->kind,
                                 .name_size = (uint16_t)strlen(name),
                                 .file_size = (uint16_t)strlen(file)};
    if (place->source) {
        frame.address = place->source;
        frame.line = place->line;
        frame.column = place->column;
        frame.extra_size = sizeof(place->script) + place->script.callee_size;
    }
    stack->full |= !ls_frames_add(&stack->frames, &frame, name, file, &place->script);
}
