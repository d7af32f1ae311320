/* Paths, and the URLs that scripts and source maps use for them. Nothing here touches a file. */
#ifndef LS_SYMBOLS_PATHS_H
#define LS_SYMBOLS_PATHS_H

#include <limits.h>

#include "symbols/slice.h"

/* Decodes %XX into `out`, which needs `text.size` bytes and may start at or before `text.data`.
 * Returns the size. */
size_t ls_percent_decode(char *out, struct ls_slice text);

/* Whether a name starts with something like `https://`. */
bool ls_has_scheme(struct ls_slice name);

/* The path of a `file:` URL, held in `buffer`. Any other name comes back as it is. */
struct ls_slice ls_path_of_url(struct ls_slice name, char buffer[PATH_MAX]);

/* Everything before the last slash, which is empty for a file in the root. */
struct ls_slice ls_path_folder(struct ls_slice path);

/* `path` as seen from `folder`, without `.` and needless `..`, terminated and held in `buffer`.
 * Neither may lie in the buffer. */
struct ls_slice ls_path_join(struct ls_slice folder, struct ls_slice path, char buffer[PATH_MAX]);

#endif
