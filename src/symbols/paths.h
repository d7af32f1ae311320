/* Paths, and the URLs that scripts and source maps use for them. Nothing here touches a file. */
#ifndef LS_SYMBOLS_PATHS_H
#define LS_SYMBOLS_PATHS_H

#include <limits.h>

#include "symbols/text.h"

/* Decodes %XX into `out`, which may be `text.data` and needs `text.size` bytes. Returns the size.
 */
size_t ls_percent_decode(char *out, struct ls_text text);

/* The path of a `file:` URL, held in `buffer`. Any other name comes back as it is. */
struct ls_text ls_path_of_url(struct ls_text name, char buffer[PATH_MAX]);

#endif
