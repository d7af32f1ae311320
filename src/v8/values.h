/* Reads arrays, maps and closures' variables, under the conditions in heap.h. */
#ifndef LS_V8_VALUES_H
#define LS_V8_VALUES_H

#include "v8/heap.h"

/* Copies up to `most` elements, from the one at `from`, and returns how many. Gives none unless
 * `array` is one. The elements of a sparse array, or of one of doubles, come out as nonsense. */
size_t ls_array_read(const struct ls_heap *heap, ls_tagged array, size_t from, ls_tagged *elements,
                     size_t most);

/* The value of `key` in a small Map; or in an object whose first two fields are the key and the
 * value. 0 if there is none. */
ls_tagged ls_entry_find(const struct ls_heap *heap, ls_tagged container, ls_tagged key);

/* The first fields that an ordinary object holds in itself. Returns how many. */
enum { LS_MOST_FIELDS = 20 };
size_t ls_fields_read(const struct ls_heap *heap, ls_tagged value,
                      ls_tagged fields[LS_MOST_FIELDS]);

/* Whether any property of an object, of its first few hundred, has `value`. */
bool ls_object_has_value(const struct ls_heap *heap, ls_tagged object, ls_tagged value);

/* The variables of a function's call that its closures share. */
struct ls_variables {
    size_t count;
    ls_tagged values[24];
    ls_tagged outer; /* The enclosing scope. */
    bool is_local;   /* It is inside a function, and not a module's or a script's own. */
};

/* Returns false if `context` is none. */
bool ls_variables_read(const struct ls_heap *heap, ls_tagged context,
                       struct ls_variables *variables);

#endif
