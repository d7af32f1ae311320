#include "export/labels.h"

#include <inttypes.h>

#include "render/json/print.h"
#include "render/json/values.h"

enum { MOST_FRAMES = 32 };

json_t *ls_cause_label(const struct ls_cause *cause) {
    struct ls_named_site culprit = ls_cause_culprit(cause);
    return json_sprintf("%s%s%s", ls_kinds[cause->class.kind].name, culprit.site ? ": " : "",
                        culprit.name);
}

static json_t *frame_label(const struct ls_trace *stack, size_t index) {
    const struct ls_frame *frame = &stack->sites[index]->frame;
    if (frame->line == 0)
        return json_sprintf("%s %s", ls_trace_name(stack, index),
                            *frame->file ? frame->file : frame->module);
    return json_sprintf("%s %s:%" PRIu32, ls_trace_name(stack, index), frame->file, frame->line);
}

json_t *ls_stack_labels(const struct ls_cause *cause) {
    const struct ls_trace *stack = cause->culprit.trace;
    json_t *labels = json_array();
    for (size_t i = 0; stack && i < LS_MIN(stack->count, MOST_FRAMES); i++)
        ls_append(labels, frame_label(stack, i));
    return labels;
}

void ls_write_json(struct ls_scope *scope, FILE *out, const char *before, json_t *value,
                   const char *after) {
    char *text = ls_json_print(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    scope->exhausted |= !text;
    fprintf(out, "%s%s%s", before, text ? text : "null", after);
    free(text);
    json_decref(value);
}
