#include "launch/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool ls_path_format(char path[PATH_MAX], const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, PATH_MAX, format, args);
    va_end(args);
    if (length >= PATH_MAX)
        errno = ENAMETOOLONG;
    return length >= 0 && length < PATH_MAX;
}

bool ls_path_absolute(char absolute[PATH_MAX], const char *path) {
    char here[PATH_MAX];
    if (*path == '/')
        return ls_path_format(absolute, "%s", path);
    return getcwd(here, sizeof(here)) && ls_path_format(absolute, "%s/%s", here, path);
}

/* By descriptor rather than with nftw, since other users can rename what is in a spool. */
static void remove_at(int parent, const char *name, int depth) {
    if (unlinkat(parent, name, 0) == 0 || depth == 0)
        return;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        if (fd >= 0)
            close(fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_at(fd, entry->d_name, depth - 1);
    }
    closedir(directory);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void ls_remove_tree(const char *path) {
    remove_at(AT_FDCWD, path, 4);
}

void ls_close_all_but(int kept) {
    for (int fd = 0; fd < kept; fd++)
        close(fd);
    closefrom(kept + 1);
}

struct rlimit ls_raise_file_limit(void) {
    struct rlimit old = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &old);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){old.rlim_max, old.rlim_max});
    return old;
}
