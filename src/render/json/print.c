#include "render/json/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/utf8.h"
#include "render/json/values.h"

/* Those below DEL are escaped already, or are the document's own line breaks. */
static size_t control_at(const char *text, uint32_t *code) {
    return (unsigned char)*text < 0x7f ? 0 : ls_utf8_control(text, code);
}

char *ls_json_print(const json_t *document, size_t flags) {
    enum { ESCAPE_BYTES = 6 };
    char *text = document ? json_dumps(document, flags | LS_JSON_FLAGS) : NULL;
    size_t count = 0;
    uint32_t code;
    for (const char *at = text; at && *at; at++)
        count += control_at(at, &code) > 0;
    if (count == 0)
        return text;

    char *escaped = malloc(strlen(text) + count * ESCAPE_BYTES + 1), *out = escaped;
    for (const char *at = text; out && *at;) {
        size_t length = control_at(at, &code);
        if (length)
            out += snprintf(out, ESCAPE_BYTES + 1, "\\u%04x", code);
        else
            *out++ = *at;
        at += LS_MAX(length, 1);
    }
    if (out)
        *out = '\0';
    free(text);
    return escaped;
}
