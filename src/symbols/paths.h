/* Paths, and the URLs that scripts and source maps use for them. Nothing here touches a file. */
#ifndef LS_SYMBOLS_PATHS_H
#define LS_SYMBOLS_PATHS_H

#include <limits.h>

#include "symbols/text.h"

/* Decodes %XX into `out`, which needs `text.size` bytes and may start at or before `text.data`.
 * Returns the size. */
size_t ls_percent_decode(char *out, struct ls_text text);

/* Whether a name starts with something like `https://`. */
bool ls_has_scheme(struct ls_text name);

/* The path of a `file:` URL, held in `buffer`. Any other name comes back as it is. */
struct ls_text ls_path_of_url(struct ls_text name, char buffer[PATH_MAX]);

/* Everything before the last slash, which is empty for a file in the root. */
struct ls_text ls_path_folder(struct ls_text path);

/* `path` as seen from `folder`, without `.` and needless `..`, terminated and held in `buffer`.
 * Neither may lie in the buffer. */
struct ls_text ls_path_join(struct ls_text folder, struct ls_text path, char buffer[PATH_MAX]);

#endif
