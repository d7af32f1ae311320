#include "symbols/source-map/map-url.h"

struct ls_slice ls_map_url_in_line(struct ls_slice line) {
    static const char marker[] = "sourceMappingURL=";
    const char *end = line.data + line.size, *found = NULL;
    for (const char *at = line.data; (at = ls_slice_find(ls_slice_between(at, end), marker)); at++)
        found = at;
    if (!found)
        return (struct ls_slice){0};

    struct ls_slice opener = ls_slice_trim(ls_slice_between(line.data, found));
    struct ls_slice url = ls_slice_between(found + sizeof(marker) - 1, end);
    if (ls_slice_ends_with(opener, "/*#") || ls_slice_ends_with(opener, "/*@"))
        url = ls_slice_before(url, "*/");
    else if (!ls_slice_ends_with(opener, "//#") && !ls_slice_ends_with(opener, "//@"))
        url.size = 0;
    /* Code that writes such comments has the same words in a string. */
    bool quoted = ls_slice_find(url, "\"") || ls_slice_find(url, "`");
    return quoted ? (struct ls_slice){0} : ls_slice_trim(url);
}

struct ls_slice ls_map_url_take(struct ls_slice *code) {
    for (struct ls_slice rest = ls_slice_trim(*code); rest.size > 0; rest = ls_slice_trim(rest)) {
        struct ls_slice line = ls_slice_after_last(rest, '\n');
        struct ls_slice url = ls_map_url_in_line(line);
        if (url.size > 0) {
            *code = ls_slice_between(code->data, url.data);
            return url;
        }
        rest.size -= line.size;
        line = ls_slice_trim(line);
        if (!ls_slice_starts_with(line, "//") && !ls_slice_starts_with(line, "/*"))
            break;
    }
    return (struct ls_slice){0};
}
