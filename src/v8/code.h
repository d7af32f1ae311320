/* Reads the machine code that V8 has generated, to tell where in a script a pc is; under the
 * conditions in heap.h. The layouts that Node does not export are listed by version. In any other,
 * no code is found. */
#ifndef LS_V8_CODE_H
#define LS_V8_CODE_H

#include "v8/heap.h"

enum ls_code_tier { LS_TIER_NONE, LS_TIER_REGEXP, LS_TIER_BASELINE, LS_TIER_OPTIMIZED };

struct ls_code {
    enum ls_code_tier tier;
    ls_tagged object;
    uint64_t offset; /* Of the pc, from the first instruction. */
};

/* The code that holds `pc`, by a search backwards as far as `floor`. */
struct ls_code ls_code_find(const struct ls_heap *heap, uint64_t pc, uint64_t floor);

struct ls_code_place {
    ls_tagged shared;
    uint32_t position; /* 0 if unknown. */
    bool is_rough;     /* It is that of a loop which the frame has been in. */
};

/* Where optimized code is in the functions that were inlined there, innermost first, and last in
 * `shared` itself. Returns how many places that is; 0 if the code is not that function's. */
size_t ls_code_places(const struct ls_heap *heap, struct ls_code code, ls_tagged shared,
                      struct ls_code_place *places, size_t most);

/* The offset of the bytecode at which optimized code was made to take a running loop over; or -1.
 */
int64_t ls_code_loop_offset(const struct ls_heap *heap, struct ls_code code);

/* How long each bytecode is, without a prefix and after each of the two. Zero-initialised is
 * unknown. */
struct ls_bytecode_sizes {
    size_t count;
    uint8_t sizes[3][256];
};

/* The longest that V8's own table can be. */
enum { LS_BYTECODE_SIZES_BYTES = sizeof(((struct ls_bytecode_sizes *)0)->sizes) };

/* Looks for that table, which newer versions do not export, in a piece of Node's constants. */
bool ls_bytecode_sizes_find(struct ls_bytecode_sizes *sizes, const uint8_t *bytes, size_t size);

/* Whether baseline code was made from `bytecode`. */
bool ls_code_is_made_from(const struct ls_heap *heap, struct ls_code code, ls_tagged bytecode);

/* Where such code is in its script; 0 if unknown. */
uint32_t ls_code_baseline_position(const struct ls_heap *heap, struct ls_code code,
                                   ls_tagged bytecode, const struct ls_bytecode_sizes *sizes);

/* The offset of the field in which an isolate keeps its innermost exit frame, or 0. */
size_t ls_code_exit_field(const struct ls_heap *heap);

#endif
