#include "analysis/findings/breakdown.h"

struct ls_stack_time {
    const struct ls_stack_times *owner;
    const struct ls_trace *trace;
    double ns;
    struct ls_stack_time *next;
    UT_hash_handle hh;
};

static struct ls_stack_time *time_of(struct ls_scope *scope, struct ls_stack_times *times,
                                     const struct ls_trace *trace) {
    /* A stack is nearly always in the same finding as it was the last time. */
    struct ls_stack_time *time = trace->last_time;
    if (time && time->owner == times)
        return time;
    HASH_FIND_PTR(times->index, &trace, time);
    if (!time && (time = ls_scope_alloc(scope, sizeof(*time)))) {
        *time = (struct ls_stack_time){times, trace, .next = times->first};
        times->first = time;
        HASH_ADD_PTR(times->index, trace, time);
    }
    return ((struct ls_trace *)trace)->last_time = time;
}

void ls_stack_times_close(struct ls_stack_times *times) {
    HASH_CLEAR(hh, times->index);
}

void ls_stack_times_add(struct ls_scope *scope, struct ls_stack_times *times,
                        const struct ls_judged *judged) {
    uint64_t weight_ns = 0;
    LS_EACH_EVIDENCE(sample, judged) {
        weight_ns += sample->chosen ? sample->weight_ns : 0;
    }
    if (!judged->culprit.site || !weight_ns)
        return;
    double scale = (double)judged->class.length_ns * judged->culprit.share / (double)weight_ns;
    LS_EACH_EVIDENCE(sample, judged) {
        struct ls_stack_time *time = sample->chosen ? time_of(scope, times, sample->trace) : NULL;
        if (time)
            time->ns += scale * (double)sample->weight_ns;
    }
}

/* Under a script's native call lie V8's helpers and then libc, which say less than the call does.
 * So a native frame stands only where no script is under the culprit. */
static int find_inside(const struct ls_trace *trace, size_t culprit) {
    int native = LS_NO_FRAME;
    for (size_t i = 0; i < culprit; i++) {
        const struct ls_frame *frame = &trace->sites[i]->frame;
        if (*frame->function && frame->kind == LS_FRAME_JS)
            return (int)i;
        if (*frame->function && frame->kind == LS_FRAME_NATIVE && native == LS_NO_FRAME)
            native = (int)i;
    }
    return native;
}

static int find_frame(enum ls_aspect aspect, const struct ls_trace *trace, size_t culprit) {
    if (aspect == LS_ASPECT_LINES)
        return trace->sites[culprit]->frame.line ? (int)culprit : LS_NO_FRAME;
    return aspect == LS_ASPECT_INSIDE
               ? find_inside(trace, culprit)
               : ls_trace_caller(trace, culprit, ls_trace_name(trace, culprit));
}

/* A file's anonymous functions are told apart by their lines. */
static int compare_places(const void *left, const void *right, void *by_line) {
    const struct ls_site *a = ((const struct ls_portion *)left)->frame.site,
                         *b = ((const struct ls_portion *)right)->frame.site;
    if (a->function != b->function)
        return LS_COMPARE((uintptr_t)a->function, (uintptr_t)b->function);
    return *(const bool *)by_line || !*a->frame.function ? LS_COMPARE(a->frame.line, b->frame.line)
                                                         : 0;
}

static bool is_heavier(const struct ls_portion *a, const struct ls_portion *b) {
    return a->total_ns != b->total_ns ? a->total_ns > b->total_ns
                                      : a->frame.site->key < b->frame.site->key;
}

static void rank(struct ls_portions *portions, struct ls_portion portion) {
    size_t at = portions->count;
    portions->count = LS_MIN(at + 1, LS_MOST_PORTIONS);
    for (; at > 0 && is_heavier(&portion, &portions->all[at - 1]); at--) {
        if (at < LS_MOST_PORTIONS)
            portions->all[at] = portions->all[at - 1];
    }
    if (at < LS_MOST_PORTIONS)
        portions->all[at] = portion;
}

static struct ls_portions portions_of(struct ls_scope *scope, const struct ls_stack_times *times,
                                      const struct ls_function *function, enum ls_aspect aspect) {
    LS_ARRAY(struct ls_portion) found = {0};
    for (const struct ls_stack_time *time = times->first; time; time = time->next) {
        size_t culprit = ls_trace_index(time->trace, function);
        int index = culprit < time->trace->in_loop || !function
                        ? find_frame(aspect, time->trace, culprit)
                        : LS_NO_FRAME;
        if (index != LS_NO_FRAME)
            LS_SCOPE_PUSH(
                scope, found,
                ((struct ls_portion){ls_trace_at(time->trace, (size_t)index), (uint64_t)time->ns}));
    }
    bool by_line = aspect == LS_ASPECT_LINES;
    if (found.count)
        qsort_r(found.items, found.count, sizeof(*found.items), compare_places, &by_line);

    /* Each place is shown as its heaviest stack has it. */
    struct ls_portions portions = {0};
    for (size_t i = 0; i < found.count;) {
        struct ls_portion heaviest = found.items[i];
        uint64_t total_ns = 0;
        for (; i < found.count && compare_places(&heaviest, &found.items[i], &by_line) == 0; i++) {
            heaviest = is_heavier(&found.items[i], &heaviest) ? found.items[i] : heaviest;
            total_ns += found.items[i].total_ns;
        }
        rank(&portions, (struct ls_portion){heaviest.frame, total_ns});
    }
    free(found.items);
    return portions;
}

struct ls_breakdown ls_break_down(struct ls_scope *scope, const struct ls_stack_times *times,
                                  const struct ls_function *function) {
    struct ls_breakdown breakdown = {0};
    for (enum ls_aspect aspect = 0; aspect < LS_ASPECT_COUNT; aspect++) {
        if (function || aspect == LS_ASPECT_INSIDE)
            breakdown.aspects[aspect] = portions_of(scope, times, function, aspect);
    }
    return breakdown;
}
