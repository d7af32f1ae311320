/* Finds the comment in which a script names its source map. */
#ifndef LS_SYMBOLS_MAP_URL_H
#define LS_SYMBOLS_MAP_URL_H

#include "symbols/slice.h"

/* The URL in a comment such as `//# sourceMappingURL=URL` that ends `line`, or nothing. */
struct ls_slice ls_map_url_in_line(struct ls_slice line);

/* The comment counts only if no code follows it. Cuts an inline map, and the rest, off `code`. */
struct ls_slice ls_map_url_take(struct ls_slice *code);

#endif
