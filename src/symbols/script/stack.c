#include "symbols/script/stack.h"

#include <stdio.h>

#include "symbols/files/paths.h"
#include "symbols/script/outline.h"

/* How many inlined and just entered functions can lie between an answer and the running one. */
#define MOST_FRAMES_BETWEEN 8

struct completion {
    struct ls_cache *cache;
    const struct ls_capture *capture;
    /* Neighbouring frames are mostly in one script. */
    struct ls_captured_frame last;
    const struct ls_outline *outline;
};

static bool is_nodes(const struct ls_captured_frame *frame) {
    return ls_slice_starts_with(frame->draft.file, "node:");
}

static const struct ls_outline *outline_of_script(struct completion *self,
                                                  const struct ls_captured_frame *frame) {
    if (frame->script.length == self->last.script.length && frame->address == self->last.address &&
        ls_slice_equal(frame->draft.file, self->last.draft.file))
        return self->outline;
    char buffer[PATH_MAX], path[PATH_MAX];
    struct ls_slice file = ls_path_of_url(frame->draft.file, buffer);
    snprintf(path, sizeof(path), "%.*s", LS_SLICE_ARGS(file));
    struct ls_bytes text = {0};
    if (frame->address && self->capture->script)
        text = self->capture->script(self->capture->data, frame->address - 1);
    self->last = *frame;
    self->outline = frame->script.length
                        ? ls_outline_get(self->cache, path, (struct ls_slice){text.data, text.size},
                                         frame->script.length)
                        : NULL;
    return self->outline;
}

static const struct ls_outline *outline_of(struct completion *self,
                                           const struct ls_captured_frame *frame) {
    const struct ls_outline *outline = outline_of_script(self, frame);
    return outline && ls_outline_fits(outline, self->capture, &frame->script) ? outline : NULL;
}

/* Optimized code has no frames for the functions inlined into it. When a real frame's callee could
 * have been reached through others, the probe adds those as inferred. But a function can call
 * JSON.parse both itself and through a helper, and then the helper may never have run. So inferred
 * frames are dropped if the real one has a call by the callee's name. */
static void drop_needless_inferences(struct completion *self, struct ls_captured_frames *frames) {
    struct ls_captured_frame *items = frames->list.items;
    size_t kept = 0, inferred = 0;
    for (size_t i = 0; i < frames->list.count; i++) {
        struct ls_captured_frame frame = items[i];
        const struct ls_outline *outline =
            inferred && !frame.script.inferred ? outline_of(self, &frame) : NULL;
        if (outline && ls_outline_calls(outline, &frame.script, items[kept - inferred].callee)) {
            kept -= inferred;
            frame.callee = items[kept].callee;
        }
        inferred = frame.script.inferred ? inferred + 1 : 0;
        items[kept++] = frame;
    }
    frames->list.count = kept;
}

static bool is_same_function(const struct ls_draft *a, const struct ls_draft *b) {
    return a->kind == b->kind && ls_slice_equal(a->function, b->function) &&
           ls_slice_equal(a->file, b->file);
}

/* The first frame from `from` on that is in the same function as `wanted`, or the count. */
static size_t find(const struct ls_captured_frames *frames, size_t from,
                   const struct ls_captured_frame *wanted) {
    while (from < frames->list.count &&
           !is_same_function(&frames->list.items[from].draft, &wanted->draft))
        from++;
    return LS_MIN(from, frames->list.count);
}

/* `later` also has the functions that were inlined, so `frames` need only be a subsequence. */
static bool callers_agree(const struct ls_captured_frames *frames, size_t from,
                          const struct ls_captured_frames *later, size_t match) {
    while (match < later->list.count && ++from < frames->list.count &&
           frames->list.items[from].draft.kind == LS_FRAME_JS)
        match = find(later, match + 1, &frames->list.items[from]);
    return match < later->list.count;
}

/* The awaiters stay, unless the new callers bring their own. */
static void replace_callers(struct ls_captured_frames *frames, size_t callee,
                            const struct ls_captured_frames *later, size_t match) {
    size_t kept = callee + 1;
    bool has_awaiters = ls_frame_is_awaiter(later->list.items[later->list.count - 1].draft.kind);
    for (size_t i = kept; i < frames->list.count && !has_awaiters; i++) {
        if (ls_frame_is_awaiter(frames->list.items[i].draft.kind))
            frames->list.items[kept++] = frames->list.items[i];
    }
    size_t awaiters = kept - callee - 1, callers = later->list.count - match - 1;
    frames->list.count = kept;
    for (size_t i = 0; i < callers; i++) {
        if (!LS_ARRAY_PUSH(frames->list, later->list.items[match]))
            callers = i;
    }
    struct ls_captured_frame *after = frames->list.items + callee + 1;
    memmove(after + callers, after, awaiters * sizeof(*after));
    memcpy(after, later->list.items + match + 1, callers * sizeof(*after));
}

/* Frames that were read during a native call have no lines, and `later`, taken when it returned,
 * has. By then the function that made the call may have moved on or returned, so the innermost one
 * that is in both keeps its own frame. Its callers cannot have moved, and are taken from `later`.
 * A probe sends at most a few hundred frames, and more are not compared. */
static void take_later_callers(struct ls_captured_frames *frames,
                               const struct ls_captured_frames *later) {
    if (later->list.count > LS_STACK_MOST_FRAMES || frames->list.count > LS_STACK_MOST_FRAMES)
        return;
    for (size_t i = 0; i < frames->list.count && frames->list.items[i].draft.kind == LS_FRAME_JS;
         i++) {
        size_t match = find(later, 0, &frames->list.items[i]);
        if (!callers_agree(frames, i, later, match))
            continue;
        replace_callers(frames, i, later, match);
        return;
    }
}

/* A rough position is a loop's, so the one line that makes the call is better. */
static void place(const struct ls_outline *outline, struct ls_captured_frame *frame) {
    if (!frame->position || frame->draft.approximate)
        ls_outline_place(outline, &frame->script, frame->callee, &frame->draft);
    if (frame->position && (frame->draft.approximate || !frame->draft.line))
        ls_outline_place_at(outline, &frame->script, frame->position, &frame->draft);
}

static void find_lines(struct completion *self, struct ls_captured_frames *frames) {
    for (size_t i = 0; i < frames->list.count; i++) {
        struct ls_captured_frame *frame = &frames->list.items[i];
        const struct ls_outline *outline = frame->draft.line ? NULL : outline_of(self, frame);
        if (outline && ls_frame_is_awaiter(frame->draft.kind))
            ls_outline_place_at(outline, &frame->script, frame->script.end, &frame->draft);
        else if (outline)
            place(outline, frame);
    }
}

static bool is_unseen(const struct completion *self, const struct ls_draft *draft) {
    return self->capture->unseen == ls_function_hash(draft->function.data, draft->function.size,
                                                     draft->file.data, draft->file.size);
}

/* A loop without checks for interrupts runs to its end, and the interrupt is served by whatever is
 * called next, so that is what the stack shows. The loop is in the unseen function, or in one that
 * was inlined into it. So frames are taken off the top until one has a loop just before it. */
static void go_back_to_loop(struct completion *self, struct ls_captured_frames *frames) {
    struct ls_captured_frame *items = frames->list.items;
    size_t count = frames->list.count, running = 0, top = 0;
    while (running < count && !is_unseen(self, &items[running].draft))
        running++;
    if (running == count || running > MOST_FRAMES_BETWEEN)
        return;
    for (const struct ls_outline *outline; top <= running; top++) {
        if ((outline = outline_of(self, &items[top])) &&
            ls_outline_move_to_loop(outline, &items[top].script, &items[top].draft))
            break;
    }
    if (top > running && is_nodes(&items[running]))
        return;
    top = LS_MIN(top, running);
    frames->list.count -= top;
    memmove(items, items + top, LS_ARRAY_BYTES(frames->list));
}

/* An async function that goes on after an await checks for interrupts as if it had been called, and
 * V8 gives its header as the position. Such a sample knows only the function. One that a microtask
 * resumed has no caller. */
static void doubt_resumption(struct completion *self, struct ls_captured_frames *frames) {
    struct ls_captured_frame *top = frames->list.items;
    size_t count = frames->list.count;
    if (!count || !top->draft.line || (top->draft.approximate && !top->script.is_job) ||
        top->draft.kind != LS_FRAME_JS ||
        (count > 1 && !is_nodes(top + 1) && !ls_frame_is_awaiter(top[1].draft.kind)))
        return;
    const struct ls_outline *outline = outline_of(self, top);
    if (outline)
        ls_outline_doubt_entry(outline, &top->script, &top->draft);
}

void ls_js_stack_complete(struct ls_cache *cache, const struct ls_capture *capture,
                          struct ls_captured_frames *frames,
                          const struct ls_captured_frames *later) {
    struct completion self = {.cache = cache, .capture = capture};
    drop_needless_inferences(&self, frames);
    take_later_callers(frames, later);
    find_lines(&self, frames);
    if (capture->unseen)
        go_back_to_loop(&self, frames);
    doubt_resumption(&self, frames);
}
