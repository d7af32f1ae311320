#include "support.h"

#include <stdlib.h>
#include <unistd.h>

#include "symbols/files/cache.h"

static unsigned loads;

/* A value is its own size, which its path gives in megabytes. */
static void *load(const struct ls_rights *rights LS_UNUSED, const char *path,
                  struct ls_slice content LS_UNUSED) {
    size_t *value = malloc(sizeof(*value));
    assert_non_null(value);
    *value = strtoul(path, NULL, 10) << 20;
    loads++;
    return value;
}

static size_t bytes(const void *value) {
    return *(const size_t *)value;
}

static void use(struct ls_cache *cache, const char *path) {
    static const struct ls_cache_type type = {
        .tag = 't', .load = load, .bytes = bytes, .free = free};
    ls_cache_begin(cache, geteuid(), getegid());
    assert_non_null(ls_cache_get(cache, &type, path));
    ls_cache_end(cache);
}

static void large_files_stay_only_while_they_are_in_use(void **state LS_UNUSED) {
    struct ls_cache cache = {0};
    use(&cache, "100");
    use(&cache, "80");
    assert_false(ls_cache_trim(&cache));
    use(&cache, "80");
    use(&cache, "2");
    assert_true(ls_cache_trim(&cache));
    assert_int_equal(cache.bytes, 82 << 20);
    assert_true(ls_cache_trim(&cache));
    assert_int_equal(cache.bytes, 2 << 20);
    use(&cache, "2");
    assert_int_equal(loads, 3);
    ls_cache_clear(&cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_files_stay_only_while_they_are_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
