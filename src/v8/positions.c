#include "v8/positions.h"

#include "v8/object.h"

/* In words. */
enum { ARRAY_BYTES = 2 };
/* V8 12 moved a bytecode's table, and V8 14 gave each entry a second flag. */
enum { EARLY_TABLE_V8 = 12, TWO_FLAGS_V8 = 14 };
/* The table of a function of some thousand lines. This bounds a search at a millisecond. */
enum { LARGEST_TABLE_BYTES = 128 * 1024 };

void ls_numbers_open(struct ls_numbers *numbers, const struct ls_heap *heap, ls_tagged array) {
    struct ls_v8_object object = ls_v8_read(heap, array);
    size_t length = ls_v8_is_bytes(heap, &object) ? ls_v8_store_length(&object) : 0;
    numbers->heap = heap;
    numbers->address = array - 1 + ARRAY_BYTES * sizeof(array);
    numbers->end = numbers->address + (length <= LARGEST_TABLE_BYTES ? length : 0);
    numbers->at = numbers->size = 0;
}

bool ls_numbers_take(struct ls_numbers *numbers, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (numbers->at == numbers->size) {
            size_t size = LS_MIN(numbers->end - numbers->address, sizeof(numbers->bytes));
            numbers->size = size ? ls_target_read(&numbers->heap->target, numbers->address,
                                                  numbers->bytes, size)
                                 : 0;
            numbers->address += numbers->size;
            numbers->at = 0;
        }
        if (numbers->size == 0)
            return false;
        uint8_t byte = numbers->bytes[numbers->at++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

/* Both parts count from 1, above a flag. */
struct ls_source_position ls_position_unpack(uint64_t word) {
    enum { OFFSET_BITS = 30 };
    return (struct ls_source_position){(uint32_t)ls_minus(word >> 1 & ((1U << OFFSET_BITS) - 1), 1),
                                       (uint16_t)(word >> (1 + OFFSET_BITS)) - 1};
}

/* Each entry is two differences from the one before: of the offset in the code, with flags in its
 * low bits, and of the position, with its sign there. The first counts from the entry code, at -1.
 */
struct ls_source_position ls_position_find(const struct ls_heap *heap, ls_tagged table,
                                           uint64_t code_offset) {
    struct ls_numbers numbers;
    ls_numbers_open(&numbers, heap, table);
    uint64_t offset = 0, word = 0, step;
    while (heap->major && ls_numbers_take(&numbers, &step)) {
        offset += step >> (heap->major >= TWO_FLAGS_V8 ? 2 : 1);
        if (offset > code_offset + 1 || !ls_numbers_take(&numbers, &step))
            break;
        word += step >> 1 ^ -(step & 1);
    }
    return ls_position_unpack(word);
}

uint32_t ls_bytecode_position(const struct ls_heap *heap, ls_tagged bytecode, uint64_t offset) {
    struct ls_v8_object object = ls_v8_read(heap, bytecode);
    if (object.type != heap->bytecode_type || offset >= ls_v8_store_length(&object))
        return 0;
    return ls_position_find(heap, object.words[heap->major >= EARLY_TABLE_V8 ? 3 : 4], offset)
        .offset;
}

uint32_t ls_saved_position(const struct ls_heap *heap, ls_tagged bytecode, int64_t saved) {
    return ls_bytecode_position(heap, bytecode, (uint64_t)(saved - (heap->bytecode_data - 1)));
}
