/* Text for people. Whatever passes through here is harmless on a terminal: control characters,
 * escape sequences, direction overrides and bad UTF-8 are shown as U+FFFD, so names that come from
 * a program can be printf arguments. */
#ifndef LS_RENDER_TEXT_TERMINAL_H
#define LS_RENDER_TEXT_TERMINAL_H

#include <stdio.h>

#include "core/base.h"

enum { LS_COLUMNS = 80 };

enum ls_style { LS_PLAIN, LS_BOLD, LS_DIM, LS_BAD, LS_WARNING, LS_GOOD, LS_ACCENT };

struct ls_terminal {
    FILE *stream;
    bool colour;
    unsigned column; /* Where the next character goes, from 0. */
};

/* Makes the C library read text as UTF-8. Call once, before starting a thread. */
void ls_terminal_init(void);

/* Has colour only if `stream` is a terminal that can show it and NO_COLOR is empty or unset. */
struct ls_terminal ls_terminal_of(FILE *stream);

/* Only newlines at the start or end of `format` itself break the line. */
void ls_print(struct ls_terminal *out, enum ls_style style, const char *format, ...)
    LS_PRINTF(3, 4);

/* Prints from column `indent`, or from the cursor if that is past it, wraps at LS_COLUMNS with
 * that indent, and ends the line. */
void ls_paragraph(struct ls_terminal *out, enum ls_style style, unsigned indent, const char *format,
                  ...) LS_PRINTF(4, 5);

/* Adds spaces up to `column`. */
void ls_pad(struct ls_terminal *out, unsigned column);

/* One line on stderr, after "loopscope: ". */
void ls_complain(const char *format, ...) LS_PRINTF(1, 2);

/* The columns that `text` takes once it is made harmless. */
unsigned ls_text_width(const char *text);

struct ls_clipped {
    char text[1024];
};

enum ls_keep { LS_KEEP_START, LS_KEEP_END };

/* A harmless copy of at most `width` columns, with an ellipsis where it was cut. */
struct ls_clipped ls_clip(const char *text, unsigned width, enum ls_keep keep);

#endif
