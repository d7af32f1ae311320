#include "attach/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

ssize_t ls_proc_read(int folder, char *text, size_t size, const char *format, ...) {
    char name[64];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof(name), format, args);
    va_end(args);
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    length = length < 0 ? -errno : length;
    if (fd >= 0)
        close(fd);
    text[LS_MAX(length, 0)] = '\0';
    return length;
}

ssize_t ls_proc_read_all(int folder, const char *name, size_t most, char **text) {
    size_t size = 0;
    char bytes[16384];
    *text = NULL;
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    FILE *stream = open_memstream(text, &size);
    for (ssize_t got;
         stream && (size_t)ftell(stream) < most && (got = read(fd, bytes, sizeof(bytes))) > 0;)
        fwrite(bytes, 1, (size_t)got, stream);
    close(fd);
    return stream && fclose(stream) == 0 ? (ssize_t)size : -ENOMEM;
}

const char *ls_proc_field(const char *status, const char *name) {
    char key[48];
    int length = snprintf(key, sizeof(key), "\n%s:", name);
    const char *found = strstr(status, key);
    return found ? found + length + strspn(found + length, " \t") : "";
}

struct ls_proc_ids ls_proc_list(int folder) {
    struct ls_proc_ids ids = {0};
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        pid_t id = (pid_t)strtol(entries[i]->d_name, NULL, 10);
        if (id > 0)
            (void)LS_ARRAY_PUSH(ids.list, id);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return ids;
}

/* "ID (NAME) STATE PARENT ...", where the name can hold anything. */
struct ls_proc_stat ls_proc_stat(int folder, pid_t id) {
    enum { NUMBERS_TO_START = 18 };
    struct ls_proc_stat stat = {0};
    char text[1024];
    ls_proc_read(folder, text, sizeof(text), "%d/stat", id);
    char *open = strchr(text, '('), *at = strrchr(text, ')');
    if (!open || !at || at < open || strlen(at) < strlen(") S 1"))
        return stat;
    snprintf(stat.name, sizeof(stat.name), "%.*s", (int)(at - open - 1), open + 1);
    stat.state = at[2];
    stat.parent = (pid_t)strtol(at + 3, &at, 10);
    for (int i = 0; i < NUMBERS_TO_START; i++)
        stat.start_ticks = strtoull(at, &at, 10);
    return stat;
}

bool ls_proc_examine(int folder, pid_t tid, struct ls_thread_status *status) {
    char text[256];
    ls_proc_read(folder, text, sizeof(text), "%d/schedstat", tid);
    *status = (struct ls_thread_status){.syscall = -1, .times = ls_thread_parse_times(text)};
    if (ls_proc_read(folder, text, sizeof(text), "%d/syscall", tid) < 0)
        return false;
    ls_thread_parse_call(text, status);
    return true;
}
