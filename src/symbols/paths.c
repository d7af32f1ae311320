#include "symbols/paths.h"

#include <stdio.h>

size_t ls_percent_decode(char *out, struct ls_text text) {
    size_t used = 0;
    for (size_t i = 0; i < text.size; i++) {
        int byte = text.data[i] == '%' && text.size - i > 2 ? ls_hex_byte(text.data + i + 1) : -1;
        out[used++] = (char)(byte < 0 ? text.data[i] : byte);
        i += byte < 0 ? 0 : 2;
    }
    return used;
}

bool ls_has_scheme(struct ls_text name) {
    const char *mark = ls_text_find(name, "://");
    return mark && ls_text_find(name, "/") == mark + 1;
}

struct ls_text ls_path_of_url(struct ls_text name, char buffer[PATH_MAX]) {
    struct ls_text path = name;
    if (!ls_text_skip(&path, "file://"))
        return name;
    ls_text_skip(&path, "localhost");

    /* Programs add a query to import a module afresh; it is still the same file. */
    path = ls_text_before(ls_text_before(path, "?"), "#");
    path.size = LS_MIN(path.size, PATH_MAX - 1);
    return (struct ls_text){buffer, ls_percent_decode(buffer, path)};
}

struct ls_text ls_path_folder(struct ls_text path) {
    return (struct ls_text){path.data, ls_minus(path.size, ls_text_after_last(path, '/').size + 1)};
}

struct ls_text ls_path_join(struct ls_text folder, struct ls_text path, char buffer[PATH_MAX]) {
    if (ls_text_starts_with(path, "/"))
        folder.size = 0;
    snprintf(buffer, PATH_MAX, "%.*s/%.*s", LS_TEXT_ARGS(folder), LS_TEXT_ARGS(path));

    /* The result is never longer than what was read, so it is built in place. */
    size_t root = buffer[0] == '/';
    struct ls_text result = {buffer, root};
    for (struct ls_text rest = ls_text_of(buffer); rest.size > 0; ls_text_skip(&rest, "/")) {
        struct ls_text part = ls_text_before(rest, "/"), last = ls_text_after_last(result, '/');
        rest = (struct ls_text){rest.data + part.size, rest.size - part.size};
        if (part.size == 0 || ls_text_is(part, "."))
            continue;
        if (ls_text_is(part, "..") && (root || (last.size > 0 && !ls_text_is(last, "..")))) {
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
