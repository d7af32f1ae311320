#include "export/assets.h"

#include <string.h>

static const unsigned char page[] = {
#include "export/web/index.html.inc"
};
static const unsigned char script[] = {
#include "export/web/app.js.inc"
};
static const unsigned char style[] = {
#include "export/web/app.css.inc"
};
static const unsigned char icon[] = {
#include "export/web/icon.svg.inc"
};

static const struct ls_asset assets[] = {
    {"index.html", "text/html; charset=utf-8", page, sizeof(page)},
    {"app.js", "text/javascript; charset=utf-8", script, sizeof(script)},
    {"app.css", "text/css; charset=utf-8", style, sizeof(style)},
    {"icon.svg", "image/svg+xml", icon, sizeof(icon)},
};

const struct ls_asset *ls_asset_find(const char *name) {
    for (size_t i = 0; i < LS_COUNTOF(assets); i++) {
        if (strcmp(assets[i].name, name) == 0)
            return &assets[i];
    }
    return NULL;
}
