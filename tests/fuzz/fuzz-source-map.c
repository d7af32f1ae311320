/* The input is a line of script, then its source map. */
#include "symbols/position.h"
#include "symbols/script/names.h"
#include "symbols/source-map/source-paths.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct ls_slice code = ls_slice_before((struct ls_slice){(const char *)data, size}, "\n");
    struct ls_js_functions functions = {0};
    ls_js_functions_scan(&functions, NULL, code);

    size -= code.size;
    char *json = size > 0 ? malloc(size) : NULL;
    struct ls_source_map *map =
        json ? ls_source_map_parse(memcpy(json, data + code.size, size), size) : NULL;
    struct ls_cache cache = {0};
    struct ls_map_place place = {&cache, "/nonexistent/node_modules/a.js",
                                 "/nonexistent/node_modules/a.js.map"};
    for (uint32_t i = 0; map && i < 96; i++) {
        uint64_t position = ls_position(i / 64, i % 64);
        char path[PATH_MAX], name[LS_FRAME_MOST_NAME];
        struct ls_original origin;
        if (i % 8 == 0 && ls_source_map_find(map, position, &origin))
            ls_source_path(&place, &origin, path);
        const struct ls_js_function *function = ls_js_function_at(&functions, position);
        if (function)
            ls_js_original_name(map, function, ls_slice_of(i % 2 ? "a.n" : ""), name);
    }
    ls_cache_clear(&cache);
    ls_source_map_free(map);
    free(functions.list.items);
    return 0;
}
