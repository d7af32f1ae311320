#include "v8/code.h"

#include <string.h>

#include "v8/object.h"
#include "v8/positions.h"

static const struct layout {
    int major;
    /* In bytes, in a code object. Without `start`, the instructions follow its header. Baseline
     * code has its bytecode in place of `deoptimization`. */
    uint8_t deoptimization, positions, start, flags, size;
    /* Elements of the data for deoptimization. */
    uint8_t literals, owner, inlinings;
    uint16_t exit_field;
} layouts[] = {
    {10, 16, 24, 0, 48, 40, 2, 6, 7, 17720}, {11, 16, 24, 40, 48, 56, 2, 6, 7, 384},
    {12, 8, 16, 40, 48, 52, 2, 6, 7, 272},   {13, 8, 16, 40, 52, 56, 3, 7, 8, 320},
    {14, 8, 16, 40, 52, 56, 3, 7, 8, 328},
};

/* V8 compiles no function into more than this. */
enum { LARGEST_CODE_BYTES = 1 << 20, PAGE_BYTES = 4096 };
enum { INLINE_HEADER_BYTES = 128, KIND_MASK = 15, FIRST_ELEMENT = 2, WEAK = 2 };

static const struct layout *layout_of(const struct ls_heap *heap) {
    for (size_t i = 0; i < LS_COUNTOF(layouts); i++) {
        if (layouts[i].major == heap->major && heap->baseline_kind)
            return &layouts[i];
    }
    return NULL;
}

size_t ls_code_exit_field(const struct ls_heap *heap) {
    return layout_of(heap) ? layout_of(heap)->exit_field : 0;
}

static uint32_t number_in(const struct ls_v8_object *object, int offset) {
    return (uint32_t)(ls_v8_field(object, offset) >> offset % 8 * 8);
}

/* Regular expressions come just before the kinds of WebAssembly, whose number varies. */
static enum ls_code_tier tier_of(const struct ls_heap *heap, unsigned kind) {
    enum { REGEXP_KIND = 3 };
    return kind == REGEXP_KIND                     ? LS_TIER_REGEXP
           : kind == (unsigned)heap->baseline_kind ? LS_TIER_BASELINE
           : kind > (unsigned)heap->baseline_kind  ? LS_TIER_OPTIMIZED
                                                   : LS_TIER_NONE;
}

/* Whether the instructions' own header lies at `address`, given its first word. */
static bool is_header(const struct ls_heap *heap, const struct layout *layout, uint64_t address,
                      uint64_t word, ls_tagged *code) {
    enum { ADDRESS_BITS = 48 };
    if (!ls_tagged_is_object(word) || word >> ADDRESS_BITS || word <= UINT16_MAX)
        return false;
    struct ls_v8_object header = ls_v8_read(heap, address + 1);
    *code = layout->start ? header.words[1] : address + 1;
    return header.type == (layout->start ? heap->instructions_type : heap->code_type) &&
           ls_v8_read(heap, *code).type == heap->code_type;
}

/* A function's own field will not do: it lacks the code that replaced a running frame's. */
struct ls_code ls_code_find(const struct ls_heap *heap, uint64_t pc, uint64_t floor) {
    const struct layout *layout = layout_of(heap);
    uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
    floor = LS_MAX(floor, ls_minus(pc, LARGEST_CODE_BYTES));
    for (uint64_t end = pc & ~UINT64_C(7), page; layout && end > floor; end = page) {
        page = (end - 1) & ~(uint64_t)(PAGE_BYTES - 1);
        if (ls_target_read(&heap->target, page, words, end - page) != end - page)
            break;
        for (size_t i = (end - page) / sizeof(*words); i-- > 0;) {
            ls_tagged object;
            uint64_t address = page + i * sizeof(*words);
            if (!is_header(heap, layout, address, words[i], &object))
                continue;
            struct ls_v8_object code = ls_v8_read(heap, object);
            uint64_t offset = pc - (layout->start ? ls_v8_field(&code, layout->start)
                                                  : address + INLINE_HEADER_BYTES);
            if (offset > number_in(&code, layout->size))
                return (struct ls_code){0};
            return (struct ls_code){tier_of(heap, number_in(&code, layout->flags) & KIND_MASK),
                                    object, offset};
        }
    }
    return (struct ls_code){0};
}

static ls_tagged element_of(const struct ls_heap *heap, ls_tagged array, uint64_t index) {
    return ls_target_word(&heap->target, array - 1 + (FIRST_ELEMENT + index) * sizeof(array));
}

/* In every version it comes three before the function that owns the code. */
int64_t ls_code_loop_offset(const struct ls_heap *heap, struct ls_code code) {
    const struct layout *layout = layout_of(heap);
    if (!layout || code.tier != LS_TIER_OPTIMIZED)
        return -1;
    struct ls_v8_object object = ls_v8_read(heap, code.object);
    ls_tagged offset =
        element_of(heap, ls_v8_field(&object, layout->deoptimization), layout->owner - 3);
    return offset & 1 ? -1 : ls_tagged_integer(offset);
}

size_t ls_code_places(const struct ls_heap *heap, struct ls_code code, ls_tagged shared,
                      struct ls_code_place *places, size_t most) {
    const struct layout *layout = layout_of(heap);
    if (!layout || code.tier != LS_TIER_OPTIMIZED)
        return 0;
    struct ls_v8_object object = ls_v8_read(heap, code.object);
    ls_tagged data = ls_v8_field(&object, layout->deoptimization);
    ls_tagged owner = element_of(heap, data, layout->owner);
    /* Later versions wrap it. */
    if (owner != shared && ls_v8_read(heap, owner).words[1] != shared)
        return 0;

    /* An inlined call is the position that it was made from, and a literal's index. */
    ls_tagged literals = element_of(heap, data, layout->literals),
              inlinings = element_of(heap, data, layout->inlinings);
    struct ls_source_position at =
        ls_position_find(heap, ls_v8_field(&object, layout->positions), code.offset);
    size_t count = 0;
    for (; at.inlining >= 0 && count + 1 < most; count++) {
        int32_t literal = (int32_t)element_of(heap, inlinings, 2 * (uint64_t)at.inlining + 1);
        places[count] = (struct ls_code_place){
            literal < 0 ? shared : element_of(heap, literals, (uint64_t)literal) & ~(uint64_t)WEAK,
            .position = at.offset};
        at = ls_position_unpack(element_of(heap, inlinings, 2 * (uint64_t)at.inlining));
    }
    places[count] = (struct ls_code_place){shared, .position = at.inlining < 0 ? at.offset : 0};
    return count + 1;
}

/* The prefixes come first, and then the debugger's bytecodes with ever more operands. */
bool ls_bytecode_sizes_find(struct ls_bytecode_sizes *sizes, const uint8_t *bytes, size_t size) {
    static const uint8_t plain[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5},
                         wide[] = {1, 1, 1, 1, 1, 3, 5, 7, 9};
    const uint8_t *first = memmem(bytes, size, plain, sizeof(plain));
    size_t left = first ? size - (size_t)(first - bytes) : 0;
    const uint8_t *second =
        first
            ? memmem(first, LS_MIN(left, sizeof(*sizes->sizes) + sizeof(wide)), wide, sizeof(wide))
            : NULL;
    if (!second || 3 * (size_t)(second - first) > left)
        return false;
    *sizes = (struct ls_bytecode_sizes){.count = (size_t)(second - first)};
    for (size_t row = 0; row < LS_COUNTOF(sizes->sizes); row++)
        memcpy(sizes->sizes[row], first + row * sizes->count, sizes->count);
    return true;
}

bool ls_code_is_made_from(const struct ls_heap *heap, struct ls_code code, ls_tagged bytecode) {
    const struct layout *layout = layout_of(heap);
    struct ls_v8_object object = ls_v8_read(heap, code.object);
    return layout && code.tier == LS_TIER_BASELINE &&
           ls_v8_field(&object, layout->deoptimization) == bytecode;
}

/* Its table has the length of the prologue, and then that of each bytecode's instructions. */
uint32_t ls_code_baseline_position(const struct ls_heap *heap, struct ls_code code,
                                   ls_tagged bytecode, const struct ls_bytecode_sizes *sizes) {
    enum { PREFIXES = 4 };
    const struct layout *layout = layout_of(heap);
    struct ls_v8_object object = ls_v8_read(heap, code.object);
    struct ls_numbers lengths;
    uint64_t end, length, offset = 0;
    ls_numbers_open(&lengths, heap, layout ? ls_v8_field(&object, layout->positions) : 0);
    if (!sizes->count || !ls_numbers_take(&lengths, &end))
        return 0;
    while (ls_numbers_take(&lengths, &length) && (end += length) <= code.offset) {
        uint8_t next[2] = {0};
        ls_target_read(&heap->target, bytecode - 1 + (uint64_t)heap->bytecode_data + offset, next,
                       sizeof(next));
        bool has_prefix = next[0] < PREFIXES;
        unsigned size = sizes->sizes[has_prefix ? 1 + next[0] % 2 : 0][next[has_prefix]];
        if (size == 0)
            return 0;
        offset += has_prefix + size;
    }
    return ls_bytecode_position(heap, bytecode, offset);
}
