#include "v8/stopped.h"

#include "target/arch.h"
#include "v8/frame.h"
#include "v8/jobs.h"
#include "v8/object.h"
#include "v8/positions.h"

enum { MOST_INLINED = 32 };
/* A built-in that builds no frame has its return address among this many words above the last. */
enum { HIDDEN_RETURN_WORDS = 32 };
/* Beyond this depth frames get no position, which bounds the pause of a deep recursion. */
enum { EXACT_DEPTH = 64 };

struct reading {
    const struct ls_stopped *thread;
    struct ls_stopped_stack stack;
    struct ls_walk walk;
    uint64_t frame, pc;
    uint64_t below; /* Where the frame's own words begin. */
    unsigned functions;
    ls_tagged last_shared; /* That of `function`. */
    struct ls_heap_function function;
    char callee[LS_FRAME_MOST_NAME];
};

static struct ls_code code_at(const struct reading *reading, uint64_t pc) {
    const struct ls_stopped *thread = reading->thread;
    uint64_t floor = thread->generated_from(thread->context, pc);
    return floor ? ls_code_find(thread->heap, pc, floor) : (struct ls_code){0};
}

/* Before V8 14, Maglev's code has no positions. If it took this frame over in a loop, that loop is
 * likely to be the one that runs. */
static size_t optimized_places(const struct ls_heap *heap, struct ls_code code, ls_tagged shared,
                               struct ls_code_place *places) {
    size_t count = ls_code_places(heap, code, shared, places, MOST_INLINED);
    int64_t loop = count == 1 && !places->position ? ls_code_loop_offset(heap, code) : -1;
    if (loop > 0)
        *places = (struct ls_code_place){
            shared, ls_bytecode_position(heap, ls_function_bytecode(heap, shared), (uint64_t)loop),
            true};
    return count;
}

/* Returns 0 unless `pc` is in the machine code of the frame's function. */
static size_t places_at(struct reading *reading, uint64_t pc, ls_tagged shared, ls_tagged bytecode,
                        struct ls_code_place *places) {
    const struct ls_stopped *thread = reading->thread;
    struct ls_code code = code_at(reading, pc);
    if (!ls_code_is_made_from(thread->heap, code, bytecode))
        return optimized_places(thread->heap, code, shared, places);
    reading->stack.wants_sizes |= !thread->sizes->count;
    *places = (struct ls_code_place){
        shared, .position = ls_code_baseline_position(thread->heap, code, bytecode, thread->sizes)};
    return 1;
}

/* The frame has the offset only as of its last call. A handler that is running has a register. */
static uint32_t interpreted_position(struct reading *reading, ls_tagged bytecode) {
    const struct ls_heap *heap = reading->thread->heap;
    const uint64_t *registers = reading->thread->registers->registers;
    ls_tagged saved = ls_slot(&reading->walk, reading->frame, LS_SLOT_BYTECODE_OFFSET);
    if (saved & 1)
        return 0;
    bool is_running = reading->frame == registers[LS_ARCH_FRAME_POINTER] &&
                      registers[LS_ARCH_BYTECODE] == bytecode;
    uint32_t live =
        is_running ? ls_saved_position(heap, bytecode, (int32_t)registers[LS_ARCH_BYTECODE_OFFSET])
                   : 0;
    return live ? live : ls_saved_position(heap, bytecode, ls_tagged_integer(saved));
}

/* The pc comes first, since a frame whose code was replaced while it ran still looks like the
 * interpreter's. */
static size_t find_places(struct reading *reading, ls_tagged shared, struct ls_code_place *places) {
    bool is_whole = ls_slot_address(reading->frame, LS_SLOT_BYTECODE_OFFSET) >= reading->below;
    ls_tagged bytecode = is_whole ? ls_slot(&reading->walk, reading->frame, LS_SLOT_BYTECODE) : 0;
    size_t count = places_at(reading, reading->pc, shared, bytecode, places);
    uint64_t end = LS_MIN(ls_slot_address(reading->frame, LS_SLOT_FUNCTION),
                          ls_slot_address(reading->below, HIDDEN_RETURN_WORDS));
    for (uint64_t at = reading->below; !count && reading->functions == 0 && at < end;
         at += sizeof(at))
        count = places_at(reading, ls_slot(&reading->walk, at, 0) - 1, shared, bytecode, places);
    if (count == 0)
        *places =
            (struct ls_code_place){shared, .position = interpreted_position(reading, bytecode)};
    return LS_MAX(count, 1);
}

static bool read_function(struct reading *reading, ls_tagged shared) {
    struct ls_heap *heap = reading->thread->heap;
    struct ls_heap_function *function = &reading->function;
    if (shared == reading->last_shared)
        return true;
    reading->last_shared = 0;
    if (!ls_heap_read_function(heap, shared, function))
        return false;
    if (!heap->script_url && function->script) {
        ls_heap_infer_source_url(heap, function->script);
        ls_heap_read_function(heap, shared, function);
    }
    reading->last_shared = shared;
    return true;
}

static void pass(struct reading *reading, struct ls_code_place place) {
    const struct ls_heap_function *function = &reading->function;
    if (!place.shared || !read_function(reading, place.shared)) {
        reading->stack.is_torn = true;
        return;
    }
    bool is_inside = place.position >= function->start && place.position <= function->end;
    if (function->source)
        reading->thread->visit(reading->thread->context,
                               &(struct ls_walk_frame){function, reading->callee,
                                                       .position = is_inside ? place.position : 0,
                                                       .is_rough = place.is_rough},
                               reading->below, reading->frame);
    memcpy(reading->callee, function->name, strlen(function->name) + 1);
}

/* Native code that JavaScript has called directly, and a regular expression's, may have anything in
 * these two slots. Further out, a frame that is not a function's has a type there. */
static void read_frame(struct reading *reading, ls_tagged context, bool is_certain) {
    const struct ls_heap *heap = reading->thread->heap;
    struct ls_stopped_stack *stack = &reading->stack;
    struct ls_v8_object scope = ls_v8_read(heap, context);
    ls_tagged shared =
        ls_heap_callee_of(heap, ls_slot(&reading->walk, reading->frame, LS_SLOT_FUNCTION)).shared;
    if (!shared || (!is_certain && !ls_v8_is_context(heap, &scope))) {
        stack->is_torn |= is_certain;
        return;
    }
    stack->innermost = stack->innermost ? stack->innermost : reading->frame;
    if (stack->scope_count < LS_STOPPED_SCOPES &&
        (!stack->scope_count || stack->scopes[stack->scope_count - 1] != context))
        stack->scopes[stack->scope_count++] = context;

    struct ls_code_place places[MOST_INLINED] = {{.shared = shared}};
    size_t count = reading->functions < EXACT_DEPTH ? find_places(reading, shared, places) : 1;
    reading->functions++;
    for (size_t i = 0; i < count; i++)
        pass(reading, places[i]);
}

/* Returns the innermost exit frame, or 0 if the thread is in no call to C++. */
static uint64_t find_exit(struct reading *reading, uint64_t sp) {
    const struct ls_stopped *thread = reading->thread;
    size_t field = ls_code_exit_field(thread->heap);
    uint64_t frame = field ? ls_target_word(&thread->heap->target, thread->isolate + field) : 0;
    if (frame <= sp || frame >= thread->stack_end ||
        !ls_walk_start(&reading->walk, thread->heap, frame) ||
        !ls_is_frame_type(ls_slot(&reading->walk, frame, LS_SLOT_CONTEXT_OR_TYPE)))
        return 0;
    if (ls_walk_native_callee(&reading->walk, &reading->function))
        memcpy(reading->callee, reading->function.name, sizeof(reading->callee));
    reading->stack.in_regexp = ls_walk_is_in_regexp(&reading->walk);
    return reading->stack.innermost = frame;
}

struct ls_stopped_stack ls_stopped_read(const struct ls_stopped *thread) {
    const struct ls_heap *heap = thread->heap;
    const struct ls_snapshot *registers = thread->registers;
    struct reading reading = {thread, .walk.heap = heap,
                              .below = registers->registers[LS_ARCH_STACK_POINTER]};
    struct ls_stopped_stack *stack = &reading.stack;
    if (!(reading.frame = find_exit(&reading, reading.below))) {
        reading.frame = registers->registers[LS_ARCH_FRAME_POINTER];
        reading.pc = registers->pc;
        stack->in_regexp = code_at(&reading, reading.pc).tier == LS_TIER_REGEXP;
    }

    uint64_t inner_type = 0;
    for (int depth = 0;
         depth < LS_MOST_FRAMES && reading.frame >= reading.below &&
         reading.frame < thread->stack_end && reading.frame % 8 == 0 && !stack->is_torn;
         depth++) {
        uint64_t frame = reading.frame, caller = ls_slot(&reading.walk, frame, LS_SLOT_CALLER);
        /* What lies below the stack pointer, in a frame that is being built, is an earlier call's.
         */
        uint64_t type =
            frame > reading.below ? ls_slot(&reading.walk, frame, LS_SLOT_CONTEXT_OR_TYPE) : 0;
        /* C++ enters through an internal frame, except that V8 runs microtasks from a stub's. */
        bool drains = inner_type == 2 * (uint64_t)heap->stub_frame;
        if ((type == LS_ENTRY_FRAME || type == LS_CONSTRUCT_ENTRY_FRAME) &&
            (drains || inner_type == 2 * (uint64_t)heap->internal_frame)) {
            stack->entry = frame;
            stack->innermost = stack->innermost ? stack->innermost : frame;
            stack->drain = drains && !stack->drain ? frame : stack->drain;
            caller = ls_slot(&reading.walk, frame, LS_ARCH_SAVED_EXIT_SLOT);
            *reading.callee = '\0';
        } else if (type & 1 && ls_slot_address(frame, LS_SLOT_FUNCTION) >= reading.below) {
            read_frame(&reading, type, stack->innermost);
        }
        reading.pc = ls_slot(&reading.walk, frame, LS_SLOT_RETURN) - 1;
        reading.below = ls_slot_address(frame, LS_SLOT_FIRST_ARGUMENT);
        reading.frame = caller;
        inner_type = type;
    }
    return *stack;
}
