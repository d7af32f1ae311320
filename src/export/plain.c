#include "export/plain.h"

#include "core/utf8.h"

static size_t control_bytes(const char *at) {
    return *at >= ' ' && *at <= '~' ? 0 : ls_utf8_control(at, &(uint32_t){0});
}

void ls_write_plain(FILE *out, const char *text, char special, const char *replacement) {
    while (*text) {
        size_t length = 0;
        while (text[length] != special && !control_bytes(text + length))
            length++;
        fwrite(text, 1, length, out);
        text += length;
        if (*text) {
            fputs(*text == special ? replacement : " ", out);
            text += *text == special ? 1 : control_bytes(text);
        }
    }
}
