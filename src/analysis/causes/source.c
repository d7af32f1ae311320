#include "analysis/causes/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "core/fingerprint.h"
#include "core/script-role.h"
#include "core/user-file.h"

enum { MOST_CHARACTERS = 120, BEFORE_COLUMN = 24 };

#define ELLIPSIS "\u2026"
#define BOM "\ufeff"

static bool is_named_like_source(const char *path) {
    static const char *const extensions[] = {
        ".js", ".cjs", ".mjs", ".jsx", ".ts",  ".cts", ".mts", ".tsx", ".vue", ".svelte",
        ".c",  ".h",   ".cc",  ".cpp", ".cxx", ".hh",  ".hpp", ".rs",  ".zig", ".coffee",
    };
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < LS_COUNTOF(extensions); i++) {
        if (strcasecmp(extension, extensions[i]) == 0)
            return true;
    }
    return false;
}

static const char unreadable[] = "the file is missing or cannot be read",
                  different[] = "the file is not the one that ran",
                  doubtful[] = "the file may not be the one that ran";

/* Gives the whole text, with a NUL after it, for the caller to free. Returns why not, or NULL. */
static const char *read_text(const char *path, uid_t owner, char **text, struct ls_stamp *stamp) {
    struct ls_rights rights;
    ls_rights_lower(&rights, owner, LS_GROUP_UNKNOWN);
    int fd = ls_file_open(&rights, path, stamp);
    ls_rights_restore(&rights);
    if (fd < 0)
        return unreadable;
    char real[PATH_MAX];
    const char *why = NULL;
    if (!ls_file_real_path(fd, real) || !is_named_like_source(real))
        why = "the file is not named like source code";
    else if (stamp->size > LS_SOURCE_MOST_BYTES)
        why = "the file is over 32 MB";
    else if (!(*text = calloc(stamp->size + 1, 1)) ||
             read(fd, *text, stamp->size) != (ssize_t)stamp->size)
        why = unreadable;
    close(fd);
    return why;
}

/* Returns why the text may not be what ran, or NULL. Without a fingerprint there are only the
 * file's times, and those cannot tell a new version from a `touch` or a `chmod`. */
static const char *doubt_about(const struct ls_frame *frame, const char *text,
                               const struct ls_stamp *stamp, uint64_t started_ns) {
    switch (frame->fingerprint) {
    case LS_FINGERPRINT_NONE:
        return ls_stamp_touched_ns(stamp) > started_ns ? doubtful : NULL;
    case LS_FINGERPRINT_DOUBTFUL:
        return doubtful;
    default:
        return ls_fingerprint(text, stamp->size) == frame->fingerprint ? NULL : different;
    }
}

/* Lines count from 1. */
static char *find_line(char *text, size_t size, uint32_t number) {
    const char *end = text + size;
    for (; text && number > 1; number--) {
        text = memchr(text, '\n', (size_t)(end - text));
        text = text ? text + 1 : NULL;
    }
    return text;
}

static const char *skip_characters(const char *at, size_t count) {
    for (; *at && count > 0; count--) {
        for (at++; (*at & 0xc0) == 0x80;)
            at++;
    }
    return at;
}

static void clip(char *text, uint32_t column, struct ls_source_line *line) {
    text[strcspn(text, "\r\n")] = '\0';
    if (strncmp(text, BOM, strlen(BOM)) == 0)
        text += strlen(BOM);
    const char *first = text + strspn(text, " \t"), *start = first;
    if (*skip_characters(first, MOST_CHARACTERS) && column > BEFORE_COLUMN)
        start = LS_MAX(first, skip_characters(text, column - BEFORE_COLUMN));
    const char *end = skip_characters(start, MOST_CHARACTERS);
    snprintf(line->text, sizeof(line->text), "%s%.*s%s", start > first ? ELLIPSIS : "",
             (int)(end - start), start, *end ? ELLIPSIS : "");
}

bool ls_source_read(const struct ls_frame *frame, uid_t owner, uint64_t started_ns,
                    struct ls_source_line *line) {
    line->text[0] = '\0';
    line->withheld = "";
    if (frame->line && *frame->file && *frame->file != '/' && !ls_script_is_nodes(frame->file))
        line->withheld = "the script's name is not a file's path";
    if (!frame->line || *frame->file != '/')
        return false;
    char *text = NULL;
    struct ls_stamp stamp;
    const char *why = read_text(frame->file, owner, &text, &stamp);
    why = why ? why : doubt_about(frame, text, &stamp, started_ns);
    char *start = why ? NULL : find_line(text, stamp.size, frame->line);
    if (start)
        clip(start, frame->column, line);
    else
        line->withheld = why ? why : "the file has no such line";
    free(text);
    return line->text[0];
}
