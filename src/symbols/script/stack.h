/* Completes and corrects the script frames of a capture, before any source map is applied. */
#ifndef LS_SYMBOLS_STACK_H
#define LS_SYMBOLS_STACK_H

#include "symbols/files/cache.h"
#include "symbols/raw-frames.h"

/* `later` is the capture's record of that name, read. */
void ls_js_stack_complete(struct ls_cache *cache, const struct ls_capture *capture,
                          struct ls_captured_frames *frames,
                          const struct ls_captured_frames *later);

#endif
