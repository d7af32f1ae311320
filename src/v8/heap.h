/* Reads functions and strings out of V8's heap, in any target. The layout comes from the constants
 * that Node exports for debuggers. What is read is valid only if no GC ran meanwhile; otherwise,
 * and on any bytes at all, the result is wrong but bounded. Nothing in this folder keeps state of
 * its own.
 */
#ifndef LS_HEAP_H
#define LS_HEAP_H

#include "core/stack.h"
#include "target/target.h"

/* A tagged word: a small integer, or a pointer to an object. */
typedef uint64_t ls_tagged;

/* Constant once opened, apart from where scripts keep their sourceURL. */
struct ls_heap {
    struct ls_target target;
    int tagged_size, function_type, shared_type, scope_type, script_type, debug_info_type;
    int cell_type, feedback_type;
    int object_type, array_type, map_type, regexp_type, bytecode_type, code_type;
    int fulfil_job_type, reject_job_type, thenable_job_type, callable_job_type;
    int promise_type, reaction_type, capability_type;
    int async_function_type, async_generator_type, generator_request_type;
    int first_context_type, last_context_type;
    int function_shared, shared_scope, shared_script, scope_first_variable, script_url;
    int bytecode_data, bytes_type;
    /* These are 0 in a version that lacks them. */
    int trusted_bytes_type, instructions_type, baseline_kind, stub_frame, internal_frame;
    int major; /* Of V8's version; 0 if unknown. */
};

struct ls_heap_function {
    char name[LS_FRAME_MOST_NAME];
    char file[LS_FRAME_MOST_PATH];
    ls_tagged script;
    ls_tagged source;    /* Its script's text; 0 for a built-in, which has no script. */
    uint32_t start, end; /* Its extent in that text. */
    int32_t line_offset, column_offset; /* Where the text begins in its file. */
};

struct ls_heap_callee {
    ls_tagged shared;   /* What all closures of a function have in common. */
    ls_tagged feedback; /* What V8 has seen it do, or 0. */
};

/* Returns false if this build of V8 is not understood. */
bool ls_heap_open(struct ls_heap *heap, struct ls_target target);

/* Learns where a script keeps its sourceURL, from one whose is known. */
bool ls_heap_find_source_url(struct ls_heap *heap, ls_tagged script, const char *url);

/* The same from any script, where none is known to have one. */
void ls_heap_infer_source_url(struct ls_heap *heap, ls_tagged script);

/* Returns zeroes if `value` is not a function. */
struct ls_heap_callee ls_heap_callee_of(const struct ls_heap *heap, ls_tagged value);

/* Returns false if `shared` is not the shared part of a function. */
bool ls_heap_read_function(const struct ls_heap *heap, ls_tagged shared,
                           struct ls_heap_function *function);

/* The distinct functions that a feedback vector has seen called; none if it has over `most_slots`.
 */
size_t ls_heap_callees(const struct ls_heap *heap, ls_tagged feedback, size_t most_slots,
                       struct ls_heap_callee *callees, size_t most);

/* The length of a string in UTF-16 units; 0 for anything else. */
uint32_t ls_heap_string_length(const struct ls_heap *heap, ls_tagged value);

/* As UTF-8, cut to fit; empty if `value` is not a string. Returns the length. */
size_t ls_heap_read_text(const struct ls_heap *heap, ls_tagged value, char *text, size_t size);

static inline bool ls_tagged_is_object(ls_tagged value) {
    return (value & 7) == 1;
}

/* The value of a word that is no object. */
static inline int32_t ls_tagged_integer(ls_tagged value) {
    return (int32_t)(value >> 32);
}

static inline ls_tagged ls_tagged_of_integer(int32_t value) {
    return (uint64_t)(uint32_t)value << 32;
}

#endif
