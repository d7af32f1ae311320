#include "probe/node/trace.h"

#include "core/script-role.h"

#include <string.h>

/* v8::StackTrace::kDetailed, and frames from every context. */
#define OPTIONS (0x7f | 1 << 8)
/* More than V8's default stack holds. */
#define ALL_FRAMES 32768

static void read_text(napi_env env, napi_value value, char *text, size_t size) {
    if (!value || ls_napi.get_value_string_utf8(env, value, text, size, NULL) != napi_ok)
        *text = '\0';
}

static void find_place(napi_env env, void *frame, struct ls_js_place *place) {
    struct ls_v8_location at = ls_v8.location(frame);
    /* A handle is the address of a word that points into the heap. */
    const uint64_t *source = ls_v8.script_source(frame);
    size_t length = 0;
    if (source &&
        ls_napi.get_value_string_utf16(env, (napi_value)source, NULL, 0, &length) == napi_ok)
        place->source = *source;
    place->script.length = (uint32_t)length;
    place->line = (uint32_t)(at.line + 1);
    place->column = (uint32_t)(at.column + 1);
}

/* Returns whether V8 may have had more frames than `most`. */
static bool gather(const struct ls_environment *node, int most, int skip,
                   struct ls_js_stack *stack) {
    void *trace = ls_v8.current_stack(node->isolate, most, OPTIONS);
    int count = trace ? ls_v8.frame_count(trace) : 0;
    for (int i = skip; i < count && !stack->full; i++) {
        char name[LS_FRAME_MOST_NAME], file[LS_FRAME_MOST_PATH];
        void *frame = ls_v8.frame(trace, node->isolate, (uint32_t)i);
        read_text(node->env, ls_v8.script_name(frame), file, sizeof(file));
        if (!ls_js_stack_wants(stack, file))
            continue;
        read_text(node->env, ls_v8.function_name(frame), name, sizeof(name));
        struct ls_js_place place = {0};
        if (!ls_script_is_nodes(file))
            find_place(node->env, frame, &place);
        ls_js_stack_add(stack, name, file, &place);
    }
    return count == most;
}

void ls_trace_take(const struct ls_environment *node, bool in_regexp, struct ls_js_stack *stack) {
    napi_handle_scope scope;
    ls_js_stack_clear(stack);
    if (ls_napi.open_handle_scope(node->env, &scope) != napi_ok)
        return;
    if (in_regexp)
        ls_js_stack_add_regexp(stack);
    /* V8's cost grows with the frames asked for, so it is asked for more only when needed. */
    int skip = 0;
    for (int most = LS_JS_STACK_DEPTH + 1;
         gather(node, most, skip, stack) && !stack->full && most < ALL_FRAMES;
         most = LS_MIN(most * 8, ALL_FRAMES))
        skip = most;
    ls_napi.close_handle_scope(node->env, scope);
}
