#include "analysis/phrase.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ls_phrase_add(struct ls_phrase *phrase, const char *format, ...) {
    size_t used = strlen(phrase->text);
    va_list args;
    va_start(args, format);
    vsnprintf(phrase->text + used, sizeof(phrase->text) - used, format, args);
    va_end(args);
}
