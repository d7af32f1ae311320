#include "v8/jobs.h"

#include "v8/object.h"
#include "v8/positions.h"

/* The handler of an await is a built-in, whose context holds the suspended call of a function. */
enum { CONTEXT_EXTENSION = 32, SUSPENDED_FUNCTION = 24 };
enum { ROOTS_WITHIN_BYTES = 16384 };
/* In words. A function's data is its bytecode; or once Sparkplug has compiled it, code that has the
 * bytecode among its first fields. */
enum { SHARED_DATA = 1, CODE_WORDS = 6 };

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

ls_tagged ls_function_bytecode(const struct ls_heap *heap, ls_tagged shared) {
    ls_tagged data = ls_v8_read(heap, shared).words[SHARED_DATA];
    const struct ls_v8_object code = ls_v8_read(heap, data);
    for (size_t i = 1; code.type == heap->code_type && i < CODE_WORDS &&
                       ls_v8_read(heap, data).type != heap->bytecode_type;
         i++)
        data = code.words[i];
    return data;
}

uint32_t ls_job_position(const struct ls_heap *heap, ls_tagged shared, int32_t suspended_at) {
    return ls_saved_position(heap, ls_function_bytecode(heap, shared), suspended_at);
}
