#include "v8/values.h"

#include "v8/object.h"

/* In words. A backing store begins with its map and its length. */
enum { ARRAY_ELEMENTS = 2, ARRAY_LENGTH = 3, FIRST_FIELD = 3, MAP_TABLE = 3, STORE_HEADER = 2 };
/* A Map's table has its counts, then its buckets, then a key, a value and a link for each entry. */
enum {
    TABLE_USED = 0,
    TABLE_DELETED,
    TABLE_BUCKETS,
    TABLE_HEADER,
    ENTRY_WORDS = 3,
    MOST_ENTRIES = 32
};
enum { PROPERTIES = 1, STORE_LENGTH_MASK = 1023 };
enum { CONTEXT_LENGTH = 1, OUTER_CONTEXT = 3, FIRST_VARIABLE = 4 };

static size_t read_words(const struct ls_heap *heap, ls_tagged object, size_t from,
                         ls_tagged *words, size_t count) {
    if (!ls_tagged_is_object(object) || count == 0)
        return 0;
    return ls_target_read(&heap->target, object - 1 + from * sizeof(*words), words,
                          count * sizeof(*words)) /
           sizeof(*words);
}

static size_t count_of(ls_tagged value) {
    return (size_t)LS_MAX(ls_tagged_integer(value), 0);
}

size_t ls_array_read(const struct ls_heap *heap, ls_tagged array, size_t from, ls_tagged *elements,
                     size_t most) {
    struct ls_v8_object object = ls_v8_read(heap, array);
    if (object.type != heap->array_type)
        return 0;
    size_t count = LS_MIN(ls_minus(count_of(object.words[ARRAY_LENGTH]), from), most);
    return read_words(heap, object.words[ARRAY_ELEMENTS], STORE_HEADER + from, elements, count);
}

ls_tagged ls_entry_find(const struct ls_heap *heap, ls_tagged container, ls_tagged key) {
    struct ls_v8_object object = ls_v8_read(heap, container);
    if (object.type == heap->object_type)
        return object.words[FIRST_FIELD] == key ? object.words[FIRST_FIELD + 1] : 0;
    ls_tagged table = object.words[MAP_TABLE], header[TABLE_HEADER],
              entries[MOST_ENTRIES * ENTRY_WORDS];
    if (object.type != heap->map_type ||
        read_words(heap, table, STORE_HEADER, header, TABLE_HEADER) != TABLE_HEADER)
        return 0;
    size_t count =
        LS_MIN(count_of(header[TABLE_USED]) + count_of(header[TABLE_DELETED]), MOST_ENTRIES);
    count = read_words(heap, table, STORE_HEADER + TABLE_HEADER + count_of(header[TABLE_BUCKETS]),
                       entries, count * ENTRY_WORDS);
    for (size_t i = 0; i + 1 < count; i += ENTRY_WORDS) {
        if (entries[i] == key)
            return entries[i + 1];
    }
    return 0;
}

static size_t field_count(const struct ls_heap *heap, const struct ls_v8_object *object) {
    uint8_t words = 0;
    if (object->type == heap->object_type)
        ls_target_read(&heap->target, object->words[0] - 1 + LS_MAP_SIZE, &words, sizeof(words));
    return ls_minus(words, FIRST_FIELD);
}

size_t ls_fields_read(const struct ls_heap *heap, ls_tagged value,
                      ls_tagged fields[LS_MOST_FIELDS]) {
    struct ls_v8_object object = ls_v8_read(heap, value);
    return read_words(heap, value, FIRST_FIELD, fields,
                      LS_MIN(field_count(heap, &object), LS_MOST_FIELDS));
}

static bool has_word(const struct ls_heap *heap, ls_tagged object, size_t from, size_t count,
                     ls_tagged value) {
    ls_tagged words[64];
    for (size_t at = 0, read = 1; at < count && read; at += read) {
        read = read_words(heap, object, from + at, words, LS_MIN(count - at, LS_COUNTOF(words)));
        for (size_t i = 0; i < read; i++) {
            if (words[i] == value)
                return true;
        }
    }
    return false;
}

/* Those that do not fit in the object are in an array, which keeps a hash above its length; or all
 * are in a dictionary. */
bool ls_object_has_value(const struct ls_heap *heap, ls_tagged object, ls_tagged value) {
    struct ls_v8_object head = ls_v8_read(heap, object);
    ls_tagged store = head.type == heap->object_type ? head.words[PROPERTIES] : 0;
    struct ls_v8_object rest = ls_v8_read(heap, store);
    return has_word(heap, object, FIRST_FIELD, field_count(heap, &head), value) ||
           has_word(heap, store, STORE_HEADER, ls_v8_store_length(&rest) & STORE_LENGTH_MASK,
                    value);
}

bool ls_variables_read(const struct ls_heap *heap, ls_tagged context,
                       struct ls_variables *variables) {
    struct ls_v8_object scope = ls_v8_read(heap, context);
    if (!ls_v8_is_context(heap, &scope))
        return false;
    /* A module's scope lies directly in the global one, which lies in none. */
    struct ls_v8_object outer = ls_v8_read(heap, variables->outer = scope.words[OUTER_CONTEXT]);
    struct ls_v8_object outermost = ls_v8_read(heap, outer.words[OUTER_CONTEXT]);
    variables->is_local = ls_v8_is_context(heap, &outer) && ls_v8_is_context(heap, &outermost);
    size_t count = ls_minus(count_of(scope.words[CONTEXT_LENGTH]) + STORE_HEADER, FIRST_VARIABLE);
    variables->count = read_words(heap, context, FIRST_VARIABLE, variables->values,
                                  LS_MIN(count, LS_COUNTOF(variables->values)));
    return true;
}
