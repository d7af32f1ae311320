/* The dashboard's files, built into the program. All of it is constant. */
#ifndef LS_ASSETS_H
#define LS_ASSETS_H

#include "core/base.h"

/* The policy to serve them under. The page has no inline script or style. */
#define LS_ASSETS_POLICY                                                                           \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct ls_asset {
    const char *name; /* Relative to the page, which is "index.html". */
    const char *content_type;
    const unsigned char *bytes;
    size_t size;
};

/* NULL if there is no such file. None holds recorded data, so none needs a token. */
const struct ls_asset *ls_asset_find(const char *name);

#endif
