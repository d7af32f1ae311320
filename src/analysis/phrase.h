/* A line of text, built up in pieces. What does not fit is cut off. */
#ifndef LS_ANALYSIS_PHRASE_H
#define LS_ANALYSIS_PHRASE_H

#include "core/base.h"

struct ls_phrase {
    char text[2048];
};

/* Appends, as far as there is room. */
void ls_phrase_add(struct ls_phrase *phrase, const char *format, ...) LS_PRINTF(2, 3);

#endif
