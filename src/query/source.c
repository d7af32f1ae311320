#include "query/source.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"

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

static bool permits(const struct stat *status, uid_t user, mode_t others) {
    return user == 0 || status->st_uid == user || (status->st_mode & others);
}

/* Cuts `path` up as it goes. */
static bool can_reach(char *path, uid_t user) {
    struct stat status;
    for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
        *slash = '\0';
        if (stat(path, &status) < 0 || !permits(&status, user, S_IXOTH))
            return false;
    }
    return true;
}

/* O_PATH pins the file without opening it, so what is checked is what is read, and a device or a
 * pipe is never opened. */
static FILE *open_source(const char *path, uid_t owner, uint64_t started_ns) {
    int pinned = open(path, O_PATH | O_CLOEXEC);
    if (pinned < 0)
        return NULL;
    char link[32], real[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", pinned);
    struct stat status;
    bool fit = fstat(pinned, &status) == 0 && S_ISREG(status.st_mode) &&
               status.st_size <= MOST_FILE_BYTES && ls_timespec_ns(&status.st_mtim) <= started_ns &&
               readlink(link, real, sizeof(real) - 1) > 0 && is_named_like_source(real) &&
               permits(&status, owner, S_IROTH) && can_reach(real, owner);
    FILE *file = fit ? fopen(link, "re") : NULL;
    close(pinned);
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
