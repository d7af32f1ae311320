#include "export/plain.h"

/* The length of the C0 or C1 control character at `at`, or 0. */
static size_t control_bytes(const char *at) {
    const unsigned char *bytes = (const unsigned char *)at;
    if (bytes[0] == 0xc2)
        return bytes[1] >= 0x80 && bytes[1] < 0xa0 ? 2 : 0;
    return bytes[0] < ' ' || bytes[0] == 0x7f;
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
