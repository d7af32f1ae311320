/* V8's tables that lead from an offset in code to a position in a script, under the conditions in
 * heap.h. */
#ifndef LS_V8_POSITIONS_H
#define LS_V8_POSITIONS_H

#include "v8/heap.h"

struct ls_source_position {
    uint32_t offset; /* In UTF-16 units from the script's start; 0 if unknown. */
    int inlining;    /* Which of the optimized code's inlined calls it is in; -1 for none. */
};

/* From the word that V8 packs both into. */
struct ls_source_position ls_position_unpack(uint64_t word);

/* The last entry at or before `code_offset`. */
struct ls_source_position ls_position_find(const struct ls_heap *heap, ls_tagged table,
                                           uint64_t code_offset);

/* The position of the bytecode at `offset` from the first; 0 if unknown. */
uint32_t ls_bytecode_position(const struct ls_heap *heap, ls_tagged bytecode, uint64_t offset);

/* The same for an offset as frames and suspended calls save it, from the tagged address. */
uint32_t ls_saved_position(const struct ls_heap *heap, ls_tagged bytecode, int64_t saved);

/* Reads the numbers of a byte array, which have seven bits in each byte. */
struct ls_numbers {
    const struct ls_heap *heap;
    uint64_t address, end; /* Of what has yet to be fetched. */
    size_t at, size;
    uint8_t bytes[256];
};

void ls_numbers_open(struct ls_numbers *numbers, const struct ls_heap *heap, ls_tagged array);

/* Returns false after the last. */
bool ls_numbers_take(struct ls_numbers *numbers, uint64_t *value);

#endif
