#include "query/fields.h"

#include <math.h>
#include <string.h>

const json_t *ls_get(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

const char *ls_get_text(const json_t *object, const char *key) {
    const char *text = json_string_value(ls_get(object, key));
    return text ? text : "";
}

double ls_get_number(const json_t *object, const char *key) {
    const json_t *value = ls_get(object, key);
    return value ? json_number_value(value) : NAN;
}

uint64_t ls_get_count(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(ls_get(object, key));
}

bool ls_get_flag(const json_t *object, const char *key) {
    return json_is_true(ls_get(object, key));
}

bool ls_says(const json_t *object, const char *key, const char *text) {
    return strcmp(ls_get_text(object, key), text) == 0;
}
