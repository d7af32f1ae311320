#include "analysis/causes/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "core/user-file.h"

enum { MOST_FILE_BYTES = 32 << 20, MOST_CHARACTERS = 120, BEFORE_COLUMN = 24 };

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

static FILE *open_source(const char *path, uid_t owner, uint64_t started_ns) {
    struct ls_rights rights;
    struct ls_stamp stamp;
    ls_rights_lower(&rights, owner, LS_GROUP_UNKNOWN);
    int fd = ls_file_open(&rights, path, &stamp);
    ls_rights_restore(&rights);
    if (fd < 0)
        return NULL;
    char real[PATH_MAX];
    bool fit = stamp.size <= MOST_FILE_BYTES && stamp.modified_ns <= started_ns &&
               ls_file_real_path(fd, real) && is_named_like_source(real);
    FILE *file = fit ? fdopen(fd, "r") : NULL;
    if (!file)
        close(fd);
    return file;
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
    FILE *file =
        frame->line && *frame->file == '/' ? open_source(frame->file, owner, started_ns) : NULL;
    if (!file)
        return false;
    char *text = NULL;
    size_t capacity = 0;
    uint32_t number = 0;
    while (number < frame->line && getline(&text, &capacity, file) >= 0)
        number++;
    if (text && number == frame->line)
        clip(text, frame->column, line);
    free(text);
    fclose(file);
    return line->text[0];
}
