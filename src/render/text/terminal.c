#include "render/text/terminal.h"

#include "core/utf8.h"

#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#define REPLACEMENT "\ufffd"
#define ELLIPSIS "\u2026"

enum { MOST_BYTES = 4096 };

static const char *const escapes[] = {
    [LS_BOLD] = "\033[1m",       [LS_DIM] = "\033[2m",     [LS_BAD] = "\033[1;31m",
    [LS_WARNING] = "\033[1;33m", [LS_GOOD] = "\033[1;32m", [LS_ACCENT] = "\033[36m",
};

/* One character of the input, and what is shown for it. */
struct glyph {
    size_t taken, size;
    const char *bytes;
    unsigned width;
};

static struct glyph glyph_at(const char *text) {
    if (*text >= ' ' && *text <= '~')
        return (struct glyph){1, 1, text, 1};
    if (*text == '\t')
        return (struct glyph){1, 1, " ", 1};
    wchar_t c;
    size_t size = mbrtowc(&c, text, strnlen(text, 4), &(mbstate_t){0});
    bool valid = size >= 1 && size <= 4;
    if (!valid || wcwidth(c) < 0 || ls_utf8_control(text, &(uint32_t){0}))
        return (struct glyph){valid ? size : 1, strlen(REPLACEMENT), REPLACEMENT, 1};
    return (struct glyph){size, size, text, (unsigned)wcwidth(c)};
}

static unsigned width_between(const char *at, const char *end) {
    unsigned width = 0;
    for (struct glyph glyph; at < end; at += glyph.taken) {
        glyph = glyph_at(at);
        width += glyph.width;
    }
    return width;
}

/* The end of the longest start of the text that fits `width`. */
static const char *fit(const char *at, unsigned width) {
    for (struct glyph glyph; *at; at += glyph.taken, width -= glyph.width) {
        glyph = glyph_at(at);
        if (glyph.width > width)
            break;
    }
    return at;
}

/* Copies harmlessly as much as leaves room for a NUL before `limit`. Returns the copy's end. */
static char *copy_between(char *to, const char *limit, const char *at, const char *end) {
    for (struct glyph glyph; at < end; at += glyph.taken) {
        glyph = glyph_at(at);
        if (to + glyph.size >= limit)
            break;
        to = mempcpy(to, glyph.bytes, glyph.size);
    }
    *to = '\0';
    return to;
}

static void write_between(struct ls_terminal *out, enum ls_style style, const char *at,
                          const char *end) {
    char safe[3 * MOST_BYTES];
    copy_between(safe, safe + sizeof(safe), at, end);
    if (out->colour && style != LS_PLAIN && at < end)
        fprintf(out->stream, "%s%s\033[0m", escapes[style], safe);
    else
        fputs(safe, out->stream);
    out->column += width_between(at, end);
}

static void break_lines(struct ls_terminal *out, size_t count) {
    for (; count > 0; count--) {
        fputc('\n', out->stream);
        out->column = 0;
    }
}

void ls_terminal_init(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
}

struct ls_terminal ls_terminal_of(FILE *stream) {
    const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
    bool wanted = !(no_colour && *no_colour) && term && strcmp(term, "dumb") != 0;
    return (struct ls_terminal){.stream = stream, .colour = wanted && isatty(fileno(stream))};
}

void ls_print(struct ls_terminal *out, enum ls_style style, const char *format, ...) {
    size_t before = strspn(format, "\n"), length = strlen(format), after = 0;
    while (before + after < length && format[length - 1 - after] == '\n')
        after++;

    char text[MOST_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    break_lines(out, before);
    write_between(out, style, text + before, text + strlen(text) - after);
    break_lines(out, after);
}

/* Moves a line's end from between a number and its unit to before the number. */
static const char *before_quantity(const char *line, const char *space) {
    bool unit =
        space[1] == 's' ? !isalpha((unsigned char)space[2]) : strncmp(space + 1, "ms", 2) == 0;
    bool splits = unit && space > line && isdigit((unsigned char)space[-1]);
    const char *earlier = splits ? memrchr(line, ' ', (size_t)(space - line)) : NULL;
    return earlier ? earlier : space;
}

void ls_paragraph(struct ls_terminal *out, enum ls_style style, unsigned indent, const char *format,
                  ...) {
    char text[MOST_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    const char *at = text;
    do {
        ls_pad(out, indent);
        const char *end = fit(at, (unsigned)ls_minus(LS_COLUMNS, out->column));
        const char *space = *end ? memrchr(at, ' ', (size_t)(end - at) + 1) : NULL;
        if (space)
            end = before_quantity(at, space);
        else if (*end && out->column > indent)
            end = at;
        write_between(out, style, at, end);
        break_lines(out, 1);
        at = end + strspn(end, " ");
    } while (*at);
}

void ls_pad(struct ls_terminal *out, unsigned column) {
    if (out->column < column)
        ls_print(out, LS_PLAIN, "%*s", (int)(column - out->column), "");
}

void ls_complain(const char *format, ...) {
    char text[MOST_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    /* One write, so that the line stays whole beside a program's own output. */
    char safe[3 * MOST_BYTES];
    copy_between(safe, safe + sizeof(safe), text, text + strlen(text));
    fprintf(stderr, "loopscope: %s\n", safe);
}

unsigned ls_text_width(const char *text) {
    return width_between(text, text + strlen(text));
}

struct ls_clipped ls_clip(const char *text, unsigned width, enum ls_keep keep) {
    struct ls_clipped result = {{0}};
    const char *end = text + strlen(text), *limit = result.text + sizeof(result.text);
    unsigned whole = ls_text_width(text);
    if (whole <= width) {
        copy_between(result.text, limit, text, end);
    } else if (width > 0 && keep == LS_KEEP_START) {
        char *cut = copy_between(result.text, limit - strlen(ELLIPSIS), text, fit(text, width - 1));
        memcpy(cut, ELLIPSIS, sizeof(ELLIPSIS));
    } else if (width > 0) {
        const char *start = fit(text, whole - width + 1);
        if (width_between(start, end) >= width)
            start += glyph_at(start).taken;
        copy_between(stpcpy(result.text, ELLIPSIS), limit, start, end);
    }
    return result;
}
