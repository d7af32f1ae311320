/* Single objects of V8's heap. For the files of this folder only. */
#ifndef LS_V8_OBJECT_H
#define LS_V8_OBJECT_H

#include "v8/heap.h"

/* An object's type and first few words. */
struct ls_v8_object {
    int type; /* -1 if it is no object. */
    uint64_t words[12];
};

/* In bytes: what has been the same in every 64-bit V8 without pointer compression. */
enum { LS_MAP_SIZE = 8, LS_MAP_TYPE = 12, LS_SHARED_TO_CONTEXT = 8 };

static inline struct ls_v8_object ls_v8_read(const struct ls_heap *heap, ls_tagged value) {
    struct ls_v8_object object = {.type = -1};
    uint16_t type;
    if (ls_tagged_is_object(value) &&
        ls_target_read(&heap->target, value - 1, object.words, sizeof(object.words)) &&
        ls_tagged_is_object(object.words[0]) &&
        ls_target_read(&heap->target, object.words[0] - 1 + LS_MAP_TYPE, &type, sizeof(type)))
        object.type = type;
    return object;
}

static inline ls_tagged ls_v8_field(const struct ls_v8_object *object, int offset) {
    return object->words[(unsigned)offset / sizeof(ls_tagged) % LS_COUNTOF(object->words)];
}

static inline bool ls_v8_is_function(const struct ls_heap *heap,
                                     const struct ls_v8_object *object) {
    /* Classes and typed array constructors are functions with the type numbers that follow. */
    enum { FUNCTION_TYPES = 17 };
    return object->type >= heap->function_type &&
           object->type < heap->function_type + FUNCTION_TYPES;
}

static inline bool ls_v8_is_context(const struct ls_heap *heap, const struct ls_v8_object *object) {
    return object->type >= heap->first_context_type && object->type <= heap->last_context_type;
}

static inline bool ls_v8_is_bytes(const struct ls_heap *heap, const struct ls_v8_object *object) {
    return object->type > 0 &&
           (object->type == heap->bytes_type || object->type == heap->trusted_bytes_type);
}

/* Of an array of words or bytes. It is a small integer; or from V8 14, in some, a plain one. */
static inline size_t ls_v8_store_length(const struct ls_v8_object *store) {
    return (uint32_t)store->words[1] ? (uint32_t)store->words[1]
                                     : (uint32_t)(store->words[1] >> 32);
}

#endif
