#include "probe/node/js-stack.h"

#include <string.h>

#include "core/script-role.h"
#include "v8/jobs.h"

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
        frame.approximate = place->approximate;
        frame.extra_size = sizeof(place->script) + place->script.callee_size;
    }
    stack->full |= !ls_frames_add(&stack->frames, &frame, name, file, &place->script);
}

void ls_js_stack_add_regexp(struct ls_js_stack *stack) {
    ls_js_stack_add(stack, "v8::internal::RegExp", "",
                    &(struct ls_js_place){.kind = LS_FRAME_NATIVE});
}

bool ls_js_stack_add_frame(void *context, const struct ls_walk_frame *frame) {
    struct ls_js_stack *stack = context;
    const struct ls_heap_function *function = frame->function;
    if (ls_js_stack_wants(stack, function->file)) {
        struct ls_js_place place = {.source = function->source,
                                    .column = frame->position,
                                    .approximate = frame->position && frame->is_rough,
                                    .script = {.start = function->start,
                                               .end = function->end,
                                               .line_offset = function->line_offset,
                                               .column_offset = function->column_offset,
                                               .callee_size = (uint16_t)strlen(frame->callee),
                                               .inferred = frame->inferred,
                                               .is_job = frame->is_job}};
        memcpy(place.callee, frame->callee, place.script.callee_size);
        ls_js_stack_add(stack, function->name, function->file, &place);
    }
    return !stack->full;
}

void ls_js_stack_add_job(struct ls_js_stack *stack, const struct ls_heap *heap, ls_tagged job,
                         struct ls_heap_function *scratch) {
    if (ls_heap_read_function(heap, ls_job_function(heap, job), scratch) && scratch->source)
        ls_js_stack_add_frame(stack, &(struct ls_walk_frame){scratch, "", .is_job = true});
}

struct gathering {
    const struct ls_heap *heap;
    struct ls_js_stack *stack;
};

static bool add_awaiter(void *context, const struct ls_awaiter *awaiter) {
    const struct gathering *gathering = context;
    const struct ls_heap_function *function = awaiter->function;
    if (ls_script_is_runtime(function->file) || ls_script_is_dependency(function->file))
        return false;
    struct ls_js_place place = {
        .kind = awaiter->is_guess ? LS_FRAME_LIKELY_AWAITER : LS_FRAME_AWAITER,
        .source = function->source,
        .script = {.length = ls_heap_string_length(gathering->heap, function->source),
                   .start = function->start,
                   .end = awaiter->position,
                   .line_offset = function->line_offset,
                   .column_offset = function->column_offset},
    };
    ls_js_stack_add(gathering->stack, function->name, function->file, &place);
    return true;
}

void ls_js_stack_add_awaiters(struct ls_js_stack *stack, const struct ls_heap *heap,
                              const struct ls_running_job *running) {
    if (!stack->has_application)
        ls_awaiters_find(heap, running, add_awaiter, &(struct gathering){heap, stack});
}
