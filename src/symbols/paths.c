#include "symbols/paths.h"

#include <ctype.h>

static int hex_value(char digit) {
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

size_t ls_percent_decode(char *out, struct ls_text text) {
    size_t used = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        if (*at == '%' && text.size - i > 2 && isxdigit((unsigned char)at[1]) &&
            isxdigit((unsigned char)at[2])) {
            out[used++] = (char)(hex_value(at[1]) * 16 + hex_value(at[2]));
            i += 2;
        } else {
            out[used++] = *at;
        }
    }
    return used;
}

struct ls_text ls_path_of_url(struct ls_text name, char buffer[PATH_MAX]) {
    struct ls_text path = name;
    if (!ls_text_skip(&path, "file://"))
        return name;
    ls_text_skip(&path, "localhost");

    /* Programs add a query to import a module afresh; it is still the same file. */
    size_t size = 0;
    while (size < path.size && path.data[size] != '?' && path.data[size] != '#')
        size++;
    path.size = LS_MIN(size, PATH_MAX - 1);
    return (struct ls_text){buffer, ls_percent_decode(buffer, path)};
}
