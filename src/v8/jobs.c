#include "v8/jobs.h"

#include "v8/object.h"

/* The handler of an await is a built-in, whose context holds the suspended call of a function. */
enum { CONTEXT_EXTENSION = 32, SUSPENDED_FUNCTION = 24 };
enum { ROOTS_WITHIN_BYTES = 16384 };
/* In words. A function's data is its bytecode; or once Sparkplug has compiled it, code that has the
 * bytecode among its first fields. */
enum { SHARED_DATA = 1, CODE_WORDS = 6, TABLE_LENGTH = 1, TABLE_BYTES = 2 };
/* V8 12 moved the table of positions, and V8 14 gave each entry a second flag. */
enum { EARLY_TABLE_V8 = 12, TWO_FLAGS_V8 = 14 };

/* A reaction has an argument, a context, a handler and a promise; a callable has a function and a
 * context; and the third sort has a context, a promise and a thenable. */
bool ls_job_read(const struct ls_heap *heap, ls_tagged value, struct ls_v8_job *job) {
    struct ls_v8_object object = ls_v8_read(heap, value);
    bool reaction = object.type == heap->fulfil_job_type || object.type == heap->reject_job_type;
    bool callable = object.type == heap->callable_job_type;
    if (!reaction && !callable && object.type != heap->thenable_job_type)
        return false;
    for (unsigned shift = 0; shift < 2; shift++) {
        const ls_tagged *context = &object.words[shift + (reaction || callable ? 2 : 1)];
        struct ls_v8_object candidate = ls_v8_read(heap, *context);
        if (!ls_v8_is_context(heap, &candidate))
            continue;
        *job = reaction   ? (struct ls_v8_job){context[1], context[2], 0, shift}
               : callable ? (struct ls_v8_job){context[-1], 0, 0, shift}
                          : (struct ls_v8_job){0, context[1], context[2], shift};
        return true;
    }
    return false;
}

ls_tagged ls_job_function(const struct ls_heap *heap, ls_tagged value) {
    struct ls_v8_job job;
    struct ls_v8_object handler =
        ls_v8_read(heap, ls_job_read(heap, value, &job) ? job.handler : 0);
    if (!ls_v8_is_function(heap, &handler))
        return 0;
    struct ls_v8_object context =
        ls_v8_read(heap, ls_v8_field(&handler, heap->function_shared + LS_SHARED_TO_CONTEXT));
    struct ls_v8_object call = ls_v8_read(heap, ls_v8_field(&context, CONTEXT_EXTENSION));
    if (call.type == heap->async_function_type || call.type == heap->async_generator_type)
        handler = ls_v8_read(heap, ls_v8_field(&call, SUSPENDED_FUNCTION));
    return ls_v8_is_function(heap, &handler) ? ls_v8_field(&handler, heap->function_shared) : 0;
}

size_t ls_job_find_field(const struct ls_heap *heap, uint64_t isolate) {
    struct ls_v8_job job;
    for (size_t at = sizeof(ls_tagged); at < ROOTS_WITHIN_BYTES; at += sizeof(ls_tagged)) {
        if (ls_job_read(heap, ls_target_word(&heap->target, isolate + at), &job))
            return at;
    }
    return 0;
}

static struct ls_v8_object bytecode_of(const struct ls_heap *heap, ls_tagged shared) {
    struct ls_v8_object data = ls_v8_read(heap, ls_v8_read(heap, shared).words[SHARED_DATA]);
    const struct ls_v8_object code = data;
    for (size_t i = 1;
         code.type == heap->code_type && i < CODE_WORDS && data.type != heap->bytecode_type; i++)
        data = ls_v8_read(heap, code.words[i]);
    return data;
}

static uint64_t take_number(const uint8_t **at, const uint8_t *end) {
    uint64_t value = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        value |= (uint64_t)(**at & 0x7f) << shift;
        if (!(*(*at)++ & 0x80))
            break;
    }
    return value;
}

/* Each entry is two differences from the one before: of the offset in the bytecode, with flags in
 * its low bits, and of the position, with its sign there. A position has a flag below it, and
 * counts from 1. */
uint32_t ls_job_position(const struct ls_heap *heap, ls_tagged shared, int32_t suspended_at) {
    enum { POSITION_BITS = 30 };
    uint8_t bytes[4096];
    struct ls_v8_object bytecode = bytecode_of(heap, shared);
    ls_tagged table = bytecode.words[heap->major >= EARLY_TABLE_V8 ? 3 : 4];
    if (!heap->major || bytecode.type != heap->bytecode_type || !ls_tagged_is_object(table))
        return 0;
    size_t length = (uint32_t)ls_tagged_integer(ls_v8_read(heap, table).words[TABLE_LENGTH]);
    size_t size = ls_target_read(&heap->target, table - 1 + TABLE_BYTES * sizeof(table), bytes,
                                 LS_MIN(length, sizeof(bytes)));
    /* The saved offset is from the bytecode's tagged address, and the table's from its entry code.
     */
    uint64_t wanted = (uint64_t)((int64_t)suspended_at - (heap->bytecode_data - 1)) + 1;
    uint64_t offset = 0, position = 0;
    bool reached = false;
    for (const uint8_t *at = bytes, *end = bytes + size; at < end && !reached;) {
        offset += take_number(&at, end) >> (heap->major >= TWO_FLAGS_V8 ? 2 : 1);
        reached = offset > wanted;
        uint64_t step = reached ? 0 : take_number(&at, end);
        position += step >> 1 ^ -(step & 1);
    }
    position = position >> 1 & ((1U << POSITION_BITS) - 1);
    return position && (reached || size == length) ? (uint32_t)position - 1 : 0;
}
