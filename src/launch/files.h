/* Small chores with paths and descriptors. */
#ifndef LS_LAUNCH_FILES_H
#define LS_LAUNCH_FILES_H

#include <limits.h>
#include <sys/resource.h>

#include "core/base.h"

/* False, with errno set, if it does not fit. */
bool ls_path_format(char path[PATH_MAX], const char *format, ...) LS_PRINTF(2, 3);

/* `path` as it reads from any working directory. It need not exist. */
bool ls_path_absolute(char absolute[PATH_MAX], const char *path);

/* Deletes a directory with its files and subdirectories, as far as it can, following no link. */
void ls_remove_tree(const char *path);

/* Closes every other descriptor. Safe between fork and exec. */
void ls_close_all_but(int kept);

/* A collector keeps a file open for each loop. Returns the limit as it was. */
struct rlimit ls_raise_file_limit(void);

#endif
