#include "core/number.h"

#include <errno.h>
#include <string.h>

int ls_number_parse(const char *text, uint64_t *number, struct ls_error *err) {
    uint64_t total = 0;
    const char *at = text;
    do {
        bool separator = at > text && (*at == ',' || *at == '_');
        at += separator && strspn(at + 1, "0123456789") == 3;
        if (*at < '0' || *at > '9')
            return ls_fail(err, -EINVAL, "'%s' is not a whole number", text);
        unsigned digit = (unsigned)(*at - '0');
        if (total > ((uint64_t)INT64_MAX - digit) / 10)
            return ls_fail(err, -EINVAL, "'%s' is too large", text);
        total = total * 10 + digit;
    } while (*++at);
    *number = total;
    return 0;
}

int ls_switch_parse(const char *text, struct ls_error *err) {
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on", ""};
    static const char blanks[] = " \t\r\n";
    const char *word = text + strspn(text, blanks);
    size_t length = strcspn(word, blanks);
    bool is_alone = !word[length + strspn(word + length, blanks)];
    for (size_t i = 0; is_alone && i < LS_COUNTOF(words); i++) {
        if (strlen(words[i]) == length && strncasecmp(word, words[i], length) == 0)
            return i % 2 == 1;
    }
    return ls_fail(err, -EINVAL, "'%s' is neither true nor false", text);
}
