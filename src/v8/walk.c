#include "v8/walk.h"

#include "core/hash.h"
#include "v8/frame.h"
#include "v8/object.h"

/* In an entry frame, in words from its pointer: the first is where x86-64 saves the exit frame
 * before it, the second AArch64. */
enum { LOWEST_SAVED_SLOT = -8, HIGHEST_SAVED_SLOT = -3 };
/* A built-in's or an addon's function is among this many words above its exit frame. */
enum { CALLEE_REACH = 8 };
/* Inlined functions are looked for only among this many of the innermost frames. */
enum { INLINING_DEPTH = 8 };
/* A module's functions mostly share one scope, and built-ins lie between them. */
enum { FRAMES_A_SCOPE = 4 };
/* The exit frame's field is among the isolate's first few dozen words in recent versions, and past
 * a long table of roots in older ones. */
enum { ISOLATE_SEARCH_BYTES = 64 * 1024 };

static bool holds(const struct ls_walk *walk, uint64_t address) {
    return walk->size >= 8 && address - walk->base <= walk->size - 8;
}

uint64_t ls_slot(struct ls_walk *walk, uint64_t frame, int index) {
    uint64_t address = ls_slot_address(frame, index), word = 0;
    if (!holds(walk, address)) {
        walk->base = ls_slot_address(frame, LS_MIN(index, LS_SLOT_FUNCTION));
        walk->size =
            ls_target_read(&walk->heap->target, walk->base, walk->bytes, sizeof(walk->bytes));
    }
    if (holds(walk, address))
        memcpy(&word, walk->bytes + (address - walk->base), sizeof(word));
    return word;
}

bool ls_walk_start(struct ls_walk *walk, const struct ls_heap *heap, uint64_t frame) {
    walk->heap = heap;
    walk->frame = frame;
    walk->base = walk->size = 0;
    ls_slot(walk, frame, LS_SLOT_CALLER);
    return walk->size;
}

bool ls_walk_start_in_copy(struct ls_walk *walk, const struct ls_heap *heap, uint64_t frame,
                           uint64_t base, const char *bytes, size_t size) {
    size_t skipped = ls_slot_address(frame, LS_SLOT_FUNCTION) - base;
    if (skipped >= size || frame % 8)
        return false;
    walk->heap = heap;
    walk->frame = frame;
    walk->base = base + skipped;
    walk->size = LS_MIN(size - skipped, sizeof(walk->bytes));
    memcpy(walk->bytes, bytes + skipped, walk->size);
    return true;
}

/* Returns 0 at the end, which is where C++ called JavaScript: C++ need not keep frame pointers. */
static uint64_t caller_of(struct ls_walk *walk, uint64_t frame) {
    uint64_t type = ls_slot(walk, frame, LS_SLOT_CONTEXT_OR_TYPE),
             caller = ls_slot(walk, frame, LS_SLOT_CALLER);
    bool ends = type == LS_ENTRY_FRAME || type == LS_CONSTRUCT_ENTRY_FRAME || caller <= frame ||
                caller - frame > LS_LARGEST_FRAME_BYTES || caller % 8;
    return ends ? 0 : caller;
}

static ls_tagged function_of(struct ls_walk *walk, uint64_t frame) {
    return frame && ls_tagged_is_object(ls_slot(walk, frame, LS_SLOT_CONTEXT_OR_TYPE))
               ? ls_slot(walk, frame, LS_SLOT_FUNCTION)
               : 0;
}

static ls_tagged shared_of(struct ls_walk *walk, uint64_t frame) {
    return ls_heap_callee_of(walk->heap, function_of(walk, frame)).shared;
}

/* An ES module is evaluated by C++ that Node's loader has called, so its callers lie beyond an
 * entry frame. That frame has saved the address of the exit frame through which the C++ was
 * entered. */
static uint64_t exit_frame_before(struct ls_walk *walk, uint64_t entry) {
    for (int index = LOWEST_SAVED_SLOT; index <= HIGHEST_SAVED_SLOT; index++) {
        uint64_t exit = ls_target_word(&walk->heap->target, ls_slot_address(entry, index));
        if (exit > entry && exit - entry <= LS_LARGEST_FRAME_BYTES && exit % 8 == 0 &&
            ls_is_frame_type(ls_slot(walk, exit, LS_SLOT_CONTEXT_OR_TYPE)) &&
            shared_of(walk, caller_of(walk, exit)))
            return exit;
    }
    return 0;
}

static uint64_t next_frame(struct ls_walk *walk, uint64_t frame) {
    return ls_slot(walk, frame, LS_SLOT_CONTEXT_OR_TYPE) == LS_ENTRY_FRAME
               ? exit_frame_before(walk, frame)
               : caller_of(walk, frame);
}

static uint64_t innermost_frame(struct ls_walk *walk) {
    uint64_t frame = walk->frame;
    for (int depth = 0; frame && !function_of(walk, frame); depth++)
        frame = depth < LS_MOST_FRAMES ? caller_of(walk, frame) : 0;
    return frame;
}

ls_tagged ls_walk_running(struct ls_walk *walk) {
    struct ls_heap_function function;
    ls_tagged shared = shared_of(walk, walk->frame);
    return ls_heap_read_function(walk->heap, shared, &function) && function.source ? shared : 0;
}

ls_tagged ls_walk_innermost(struct ls_walk *walk) {
    return shared_of(walk, innermost_frame(walk));
}

size_t ls_walk_scopes(struct ls_walk *walk, ls_tagged *scopes, size_t most) {
    size_t count = 0;
    uint64_t frame = walk->frame;
    for (size_t depth = 0; frame && count < most && depth < most * FRAMES_A_SCOPE; depth++) {
        ls_tagged scope = ls_slot(walk, frame, LS_SLOT_CONTEXT_OR_TYPE);
        if (ls_tagged_is_object(scope) && (count == 0 || scopes[count - 1] != scope))
            scopes[count++] = scope;
        frame = caller_of(walk, frame);
    }
    return count;
}

/* When an interrupt is asked for, a regular expression leaves its generated code and is run again
 * through the runtime. That call's arguments are the expression, its subject, an index and one
 * more, and the last comes first. */
bool ls_walk_is_in_regexp(struct ls_walk *walk) {
    enum { INDEX = LS_SLOT_FIRST_ARGUMENT + 1, SUBJECT, EXPRESSION };
    return ls_slot(walk, walk->frame, LS_SLOT_CONTEXT_OR_TYPE) == LS_RUNTIME_EXIT_FRAME &&
           !(ls_slot(walk, walk->frame, INDEX) & 1) &&
           ls_v8_read(walk->heap, ls_slot(walk, walk->frame, EXPRESSION)).type ==
               walk->heap->regexp_type &&
           ls_heap_string_length(walk->heap, ls_slot(walk, walk->frame, SUBJECT));
}

bool ls_walk_refresh(struct ls_walk *walk) {
    uint64_t frame = innermost_frame(walk);
    if (!frame)
        return false;
    uint64_t caller = ls_slot(walk, frame, LS_SLOT_CALLER),
             return_address = ls_slot(walk, frame, LS_SLOT_RETURN);
    return ls_walk_start(walk, walk->heap, frame) &&
           ls_slot(walk, frame, LS_SLOT_CALLER) == caller &&
           ls_slot(walk, frame, LS_SLOT_RETURN) == return_address;
}

bool ls_walk_exit_caller(struct ls_walk *walk, struct ls_heap_function *caller) {
    return ls_is_frame_type(ls_slot(walk, walk->frame, LS_SLOT_CONTEXT_OR_TYPE)) &&
           ls_heap_read_function(walk->heap, shared_of(walk, caller_of(walk, walk->frame)),
                                 caller) &&
           caller->start < caller->end &&
           caller->end <= ls_heap_string_length(walk->heap, caller->source);
}

size_t ls_walk_find_exit_field(const struct ls_heap *heap, uint64_t isolate, uint64_t sp,
                               const char *caller) {
    uint64_t words[512];
    struct ls_walk walk;
    struct ls_heap_function function;
    for (size_t from = 0; from < ISOLATE_SEARCH_BYTES; from += sizeof(words)) {
        size_t size = ls_target_read(&heap->target, isolate + from, words, sizeof(words));
        for (size_t i = 0; i < size / sizeof(*words); i++) {
            if (words[i] - sp < LS_LARGEST_FRAME_BYTES && ls_walk_start(&walk, heap, words[i]) &&
                ls_walk_exit_caller(&walk, &function) && strcmp(function.name, caller) == 0)
                return from + i * sizeof(*words);
        }
    }
    return 0;
}

struct visitor {
    bool (*visit)(void *context, const struct ls_walk_frame *frame);
    void *context;
    unsigned visited;
    bool is_done;
    /* What the frame just read is running, which the next one has called. */
    ls_tagged callee; /* 0 if unknown. */
    char callee_name[LS_FRAME_MOST_NAME];
};

static void pass(struct visitor *visitor, ls_tagged shared, const struct ls_heap_function *function,
                 bool inferred) {
    if (function->source && !visitor->is_done) {
        visitor->visited++;
        visitor->is_done = !visitor->visit(
            visitor->context,
            &(struct ls_walk_frame){function, visitor->callee_name, .inferred = inferred});
    }
    visitor->callee = shared;
    memcpy(visitor->callee_name, function->name, strlen(function->name) + 1);
}

ls_tagged ls_walk_native_callee(struct ls_walk *walk, struct ls_heap_function *function) {
    uint64_t type = ls_slot(walk, walk->frame, LS_SLOT_CONTEXT_OR_TYPE);
    for (int i = 0; ls_is_frame_type(type) && type != LS_RUNTIME_EXIT_FRAME && i < CALLEE_REACH;
         i++) {
        ls_tagged value = ls_slot(walk, walk->frame, LS_SLOT_FIRST_ARGUMENT + i);
        ls_tagged shared = ls_heap_callee_of(walk->heap, value).shared;
        if (ls_heap_read_function(walk->heap, shared, function) && !function->source)
            return shared;
    }
    return 0;
}

static void pass_native_callee(struct ls_walk *walk, struct visitor *visitor) {
    struct ls_heap_function function;
    ls_tagged shared = ls_walk_native_callee(walk, &function);
    if (shared)
        pass(visitor, shared, &function, false);
}

static void pass_inlined(const struct ls_heap *heap, struct ls_inlining_cache *inlining,
                         struct ls_heap_callee caller, struct visitor *visitor) {
    struct ls_inlined inlined = ls_inlined_between(heap, inlining, caller, visitor->callee);
    struct ls_heap_function inner;
    while (inlined.count > 0 &&
           ls_heap_read_function(heap, inlined.shared[--inlined.count], &inner))
        pass(visitor, inlined.shared[inlined.count], &inner, true);
}

void ls_walk_frames(struct ls_walk *walk, struct ls_inlining_cache *inlining,
                    bool (*visit)(void *context, const struct ls_walk_frame *frame),
                    void *context) {
    /* A deep stack is a few functions many times over. */
    struct seen {
        ls_tagged value;
        bool valid;
        struct ls_heap_callee parts;
        struct ls_heap_function function;
    } seen[16];
    for (size_t i = 0; i < LS_COUNTOF(seen); i++)
        seen[i].value = seen[i].valid = 0;

    struct visitor visitor = {.visit = visit, .context = context};
    pass_native_callee(walk, &visitor);
    uint64_t frame = walk->frame;
    for (int depth = 0; frame && depth < LS_MOST_FRAMES && !visitor.is_done;
         depth++, frame = next_frame(walk, frame)) {
        ls_tagged value = function_of(walk, frame);
        if (ls_slot(walk, frame, LS_SLOT_CONTEXT_OR_TYPE) == LS_ENTRY_FRAME) {
            visitor.callee = 0;
            *visitor.callee_name = '\0';
        }
        if (!value)
            continue;
        struct seen *entry = &seen[ls_hash_slot(ls_hash_word(0, value), LS_COUNTOF(seen))];
        if (entry->value != value) {
            entry->value = value;
            entry->parts = ls_heap_callee_of(walk->heap, value);
            entry->valid = ls_heap_read_function(walk->heap, entry->parts.shared, &entry->function);
        }
        if (!entry->valid)
            continue;
        if (visitor.visited < INLINING_DEPTH && visitor.callee && entry->parts.feedback)
            pass_inlined(walk->heap, inlining, entry->parts, &visitor);
        pass(&visitor, entry->parts.shared, &entry->function, false);
    }
}
