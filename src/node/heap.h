/* Reads functions and strings out of V8's heap from another thread, with reads that cannot fault.
 * The layout comes from the constants that Node exports for debuggers. Whatever is read is valid
 * only if no GC ran meanwhile, and a wrong guess yields wrong text, never a crash. */
#ifndef LS_HEAP_H
#define LS_HEAP_H

#include "core/stack.h"
#include "recorder/object.h"

/* A tagged word: a small integer, or a pointer to an object. */
typedef uint64_t ls_tagged;

struct ls_heap_function {
    char name[LS_FRAME_MOST_NAME];
    char file[LS_FRAME_MOST_PATH];
    ls_tagged script;
    ls_tagged source;    /* Its script's text; 0 for a built-in, which has no script. */
    uint32_t start, end; /* Its extent in that text. */
    int32_t line_offset, column_offset; /* Where the text begins in its file. */
};

struct ls_heap_target {
    ls_tagged shared;   /* What all closures of a function have in common. */
    ls_tagged feedback; /* What V8 has seen it do, or 0. */
};

/* Call once. Returns false if this build of V8 is not understood. */
bool ls_heap_load_layout(const struct ls_object *node);

/* Learns where a script keeps its sourceURL, from one whose is known. */
bool ls_heap_find_source_url(ls_tagged script, const char *url);

/* Returns zeroes if `value` is not a function. */
struct ls_heap_target ls_heap_target_of(ls_tagged value);

/* Returns false if `shared` is not the shared part of a function. */
bool ls_heap_read_function(ls_tagged shared, struct ls_heap_function *function);

/* The distinct functions that a feedback vector has seen called; none if it has over `most_slots`.
 */
size_t ls_heap_call_targets(ls_tagged feedback, size_t most_slots, struct ls_heap_target *targets,
                            size_t most);

/* The length of a string in UTF-16 units; 0 for anything else. */
uint32_t ls_heap_string_length(ls_tagged value);

/* Copies exactly `count` units from `from` on, or returns false. */
bool ls_heap_read_string(ls_tagged value, uint32_t from, uint32_t count, uint16_t *units);

/* As UTF-8, cut to fit; empty if `value` is not a string. Returns the length. */
size_t ls_heap_read_text(ls_tagged value, char *text, size_t size);

static inline bool ls_tagged_is_object(ls_tagged value) {
    return (value & 7) == 1;
}

#endif
