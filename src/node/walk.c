/* V8's frames are chained by the frame pointer. Below the saved pointer, a JavaScript frame has its
 * context and then its function, and any other frame a small number for its type. A call to C++
 * builds an exit frame and stores its address in the isolate until the call returns. */
#include "node/walk.h"

#include <pthread.h>
#include <string.h>

#include "core/hash.h"
#include "node/inlining.h"
#include "node/v8.h"
#include "recorder/peek.h"

/* In words from the frame pointer. */
enum {

    FUNCTION_SLOT = -2,
    CONTEXT_OR_TYPE_SLOT = -1,
    CALLER_SLOT = 0,
    RETURN_SLOT = 1,
    FIRST_ARGUMENT_SLOT = 2
};
/* A frame's type, as it is stored. */
enum {
    ENTRY_FRAME = 1 << 1,
    CONSTRUCT_ENTRY_FRAME = 2 << 1,
    RUNTIME_EXIT_FRAME = 3 << 1,
    LARGEST_TYPE = 63 << 1
};
/* A built-in's or an addon's function is among this many words above its exit frame. */
enum { CALLEE_REACH = 8 };
/* Inlined functions are looked for only among this many of the innermost frames. */
enum { INLINING_DEPTH = 8 };
enum { MOST_FRAMES = 40000, LARGEST_FRAME_BYTES = 1 << 20, ISOLATE_SEARCH_BYTES = 4096 };

size_t ls_walk_exit_offset;

static uint64_t slot(struct ls_walk_start *window, uintptr_t frame, int index) {
    uintptr_t address = frame + (uintptr_t)((intptr_t)index * 8);
    if (address < window->base || address + 8 > window->base + window->size) {
        window->base = frame + (uintptr_t)((intptr_t)FUNCTION_SLOT * 8);
        window->size = ls_peek(window->base, window->bytes, sizeof(window->bytes));
    }
    uint64_t word = 0;
    if (address + 8 <= window->base + window->size)
        memcpy(&word, window->bytes + (address - window->base), sizeof(word));
    return word;
}

static void start_at_frame(uintptr_t frame, struct ls_walk_start *start) {
    start->frame = frame;
    start->base = start->size = 0;
    slot(start, frame, CALLER_SLOT);
}

bool ls_walk_start_in_call(const void *isolate, struct ls_walk_start *start) {
    size_t offset = LS_LOAD(ls_walk_exit_offset);
    const uintptr_t *exit_frame = (const uintptr_t *)((const char *)isolate + offset);
    uintptr_t frame = offset ? LS_LOAD(*exit_frame) : 0;
    if (!frame)
        return false;
    start_at_frame(frame, start);
    return start->size && LS_LOAD(*exit_frame) == frame;
}

bool ls_walk_start_at(uintptr_t frame, uintptr_t base, const char *bytes, size_t size,
                      struct ls_walk_start *start) {
    size_t skipped = frame + (uintptr_t)((intptr_t)FUNCTION_SLOT * 8) - base;
    if (!LS_LOAD(ls_walk_exit_offset) || skipped >= size || frame % 8)
        return false;
    start->frame = frame;
    start->base = base + skipped;
    start->size = LS_MIN(size - skipped, sizeof(start->bytes));
    memcpy(start->bytes, bytes + skipped, start->size);
    return true;
}

static bool is_type(uint64_t word) {
    return word && word <= LARGEST_TYPE && word % 2 == 0;
}

/* What the frame just read is running, which the next one has called. */
struct callee {
    ls_tagged shared; /* 0 if unknown. */
    char name[LS_FRAME_MOST_NAME];
};

static void set_callee(struct callee *callee, ls_tagged shared, const char *name) {
    callee->shared = shared;
    memcpy(callee->name, name, strlen(name) + 1);
}

static void read_native_callee(struct ls_walk_start *window, uintptr_t frame,
                               struct callee *callee) {
    struct ls_heap_function function;
    uint64_t type = slot(window, frame, CONTEXT_OR_TYPE_SLOT);
    set_callee(callee, 0, "");
    for (int i = 0;
         is_type(type) && type != RUNTIME_EXIT_FRAME && i < CALLEE_REACH && !callee->shared; i++) {
        ls_tagged shared = ls_heap_target_of(slot(window, frame, FIRST_ARGUMENT_SLOT + i)).shared;
        if (ls_heap_read_function(shared, &function) && !function.source)
            set_callee(callee, shared, function.name);
    }
}

/* Returns 0 at the end, which is where C++ called JavaScript: C++ need not keep frame pointers. */
static uintptr_t caller_of(struct ls_walk_start *window, uintptr_t frame) {
    uint64_t type = slot(window, frame, CONTEXT_OR_TYPE_SLOT);
    uintptr_t caller = slot(window, frame, CALLER_SLOT);
    bool ends = type == ENTRY_FRAME || type == CONSTRUCT_ENTRY_FRAME || caller <= frame ||
                caller - frame > LARGEST_FRAME_BYTES || caller % 8;
    return ends ? 0 : caller;
}

static ls_tagged function_of(struct ls_walk_start *window, uintptr_t frame) {
    return ls_tagged_is_object(slot(window, frame, CONTEXT_OR_TYPE_SLOT))
               ? slot(window, frame, FUNCTION_SLOT)
               : 0;
}

ls_tagged ls_walk_running(struct ls_walk_start *start) {
    struct ls_heap_function function;
    ls_tagged shared = ls_heap_target_of(function_of(start, start->frame)).shared;
    return ls_heap_read_function(shared, &function) && function.source ? shared : 0;
}

ls_tagged ls_walk_calling(const void *isolate) {
    struct ls_walk_start window;
    uintptr_t frame = ls_walk_start_in_call(isolate, &window) ? window.frame : 0;
    while (frame && !function_of(&window, frame))
        frame = caller_of(&window, frame);
    return frame ? ls_heap_target_of(function_of(&window, frame)).shared : 0;
}

bool ls_walk_refresh(struct ls_walk_start *start) {
    uintptr_t frame = start->frame;
    while (frame && !function_of(start, frame))
        frame = caller_of(start, frame);
    if (!frame)
        return false;
    uint64_t caller = slot(start, frame, CALLER_SLOT),
             return_address = slot(start, frame, RETURN_SLOT);
    start_at_frame(frame, start);
    return slot(start, frame, CALLER_SLOT) == caller &&
           slot(start, frame, RETURN_SLOT) == return_address;
}

static void add_frame(struct ls_js_stack *stack, ls_tagged shared,
                      const struct ls_heap_function *function, bool inferred,
                      struct callee *callee) {
    if (function->source && ls_js_stack_wants(stack, function->file)) {
        struct ls_js_place place = {.source = function->source,
                                    .script = {.start = function->start,
                                               .end = function->end,
                                               .line_offset = function->line_offset,
                                               .column_offset = function->column_offset,
                                               .callee_size = (uint16_t)strlen(callee->name),
                                               .inferred = inferred}};
        memcpy(place.callee, callee->name, place.script.callee_size);
        ls_js_stack_add(stack, function->name, function->file, &place);
    }
    set_callee(callee, shared, function->name);
}

static void add_inlined_frames(struct ls_js_stack *stack, struct ls_heap_target caller,
                               struct callee *callee) {
    if (!callee->shared || !caller.feedback)
        return;
    struct ls_inlined inlined = ls_inlined_between(caller, callee->shared);
    struct ls_heap_function inner;
    while (inlined.count > 0 && ls_heap_read_function(inlined.shared[--inlined.count], &inner))
        add_frame(stack, inlined.shared[inlined.count], &inner, true, callee);
}

void ls_walk(struct ls_walk_start *start, struct ls_js_stack *stack) {
    /* A deep stack is a few functions many times over. */
    struct {
        ls_tagged value;
        bool valid;
        struct ls_heap_target target;
        struct ls_heap_function function;
    } seen[16];
    for (size_t i = 0; i < LS_COUNTOF(seen); i++)
        seen[i].value = seen[i].valid = 0;

    struct callee callee;
    ls_js_stack_clear(stack);
    read_native_callee(start, start->frame, &callee);
    uintptr_t frame = start->frame;
    for (int depth = 0; frame && depth < MOST_FRAMES && !stack->full;
         depth++, frame = caller_of(start, frame)) {
        ls_tagged value = function_of(start, frame);
        if (!value)
            continue;
        __typeof__(&*seen) entry = &seen[ls_hash_slot(ls_hash_word(0, value), LS_COUNTOF(seen))];
        if (entry->value != value) {
            entry->value = value;
            entry->target = ls_heap_target_of(value);
            entry->valid = ls_heap_read_function(entry->target.shared, &entry->function);
        }
        if (!entry->valid)
            continue;
        if (stack->frames.count < INLINING_DEPTH)
            add_inlined_frames(stack, entry->target, &callee);
        add_frame(stack, entry->target.shared, &entry->function, false, &callee);
    }
}

static bool is_exit_frame_of(uintptr_t frame, const char *caller) {
    struct ls_walk_start window;
    struct ls_heap_function function;
    start_at_frame(frame, &window);
    if (!is_type(slot(&window, frame, CONTEXT_OR_TYPE_SLOT)))
        return false;
    frame = caller_of(&window, frame);
    ls_tagged shared = frame ? ls_heap_target_of(function_of(&window, frame)).shared : 0;
    return ls_heap_read_function(shared, &function) && strcmp(function.name, caller) == 0 &&
           function.start < function.end &&
           function.end <= ls_heap_string_length(function.source) &&
           ls_heap_find_source_url(function.script, LS_OWN_SCRIPT);
}

static size_t find_exit_frame(const void *isolate, const char *caller) {
    uintptr_t words[ISOLATE_SEARCH_BYTES / sizeof(uintptr_t)], here = (uintptr_t)words;
    /* The field is among the first few dozen words in recent versions, and past a long table of
     * roots in older ones. */
    for (size_t from = 0; from < 16 * sizeof(words); from += sizeof(words)) {
        size_t count = ls_peek((uintptr_t)isolate + from, words, sizeof(words)) / sizeof(*words);
        for (size_t i = 0; i < count; i++) {
            if (words[i] > here && words[i] - here < LARGEST_FRAME_BYTES &&
                is_exit_frame_of(words[i], caller))
                return from + i * sizeof(*words);
        }
    }
    return 0;
}

bool ls_walk_calibrate(void *isolate, const char *caller) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool tried;
    pthread_mutex_lock(&lock);
    if (!tried && ls_heap_load_layout(&ls_v8.node))
        LS_RELEASE(ls_walk_exit_offset, find_exit_frame(isolate, caller));
    tried = true;
    pthread_mutex_unlock(&lock);
    return LS_LOAD(ls_walk_exit_offset);
}
