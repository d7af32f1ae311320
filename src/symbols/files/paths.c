#include "symbols/files/paths.h"

#include <stdio.h>

size_t ls_percent_decode(char *out, struct ls_slice text) {
    size_t used = 0;
    for (size_t i = 0; i < text.size; i++) {
        int byte = text.data[i] == '%' && text.size - i > 2 ? ls_hex_byte(text.data + i + 1) : -1;
        out[used++] = (char)(byte < 0 ? text.data[i] : byte);
        i += byte < 0 ? 0 : 2;
    }
    return used;
}

bool ls_has_scheme(struct ls_slice name) {
    const char *mark = ls_slice_find(name, "://");
    return mark && ls_slice_find(name, "/") == mark + 1;
}

struct ls_slice ls_path_of_url(struct ls_slice name, char buffer[PATH_MAX]) {
    struct ls_slice path = name;
    if (!ls_slice_skip(&path, "file://"))
        return name;
    ls_slice_skip(&path, "localhost");

    /* Programs add a query to import a module afresh; it is still the same file. */
    path = ls_slice_before(ls_slice_before(path, "?"), "#");
    path.size = LS_MIN(path.size, PATH_MAX - 1);
    return (struct ls_slice){buffer, ls_percent_decode(buffer, path)};
}

struct ls_slice ls_path_folder(struct ls_slice path) {
    return (struct ls_slice){path.data,
                             ls_minus(path.size, ls_slice_after_last(path, '/').size + 1)};
}

struct ls_slice ls_path_join(struct ls_slice folder, struct ls_slice path, char buffer[PATH_MAX]) {
    if (ls_slice_starts_with(path, "/"))
        folder.size = 0;
    snprintf(buffer, PATH_MAX, "%.*s/%.*s", LS_SLICE_ARGS(folder), LS_SLICE_ARGS(path));

    /* The result is never longer than what was read, so it is built in place. */
    size_t root = buffer[0] == '/';
    struct ls_slice result = {buffer, root};
    for (struct ls_slice rest = ls_slice_of(buffer); rest.size > 0; ls_slice_skip(&rest, "/")) {
        struct ls_slice part = ls_slice_before(rest, "/"), last = ls_slice_after_last(result, '/');
        rest = (struct ls_slice){rest.data + part.size, rest.size - part.size};
        if (part.size == 0 || ls_slice_is(part, "."))
            continue;
        if (ls_slice_is(part, "..") && (root || (last.size > 0 && !ls_slice_is(last, "..")))) {
            result.size = LS_MAX(ls_path_folder(result).size, root);
            continue;
        }
        if (result.size > root)
            buffer[result.size++] = '/';
        memmove(buffer + result.size, part.data, part.size);
        result.size += part.size;
    }
    buffer[result.size] = '\0';
    return result;
}
