/* A script's lines, calls and loops, without its text. V8 builds its own tables of positions only
 * when it is asked for a stack, which it cannot be during a native call. */
#ifndef LS_SYMBOLS_OUTLINE_H
#define LS_SYMBOLS_OUTLINE_H

#include "core/segment.h"
#include "symbols/builder.h"
#include "symbols/capture.h"
#include "symbols/files/cache.h"

struct ls_outline;

/* From `text` if that is given, else from the file. Returns NULL unless it has `length` UTF-16
 * units, as the script that the engine saw did. Valid until the cache's round ends. */
const struct ls_outline *ls_outline_get(struct ls_cache *cache, const char *path,
                                        struct ls_slice text, uint32_t length);

/* A file that was touched since the loop started may be another of the same length. It fits only if
 * a function starts where the engine's does. */
bool ls_outline_fits(const struct ls_outline *outline, const struct ls_capture *capture,
                     const struct ls_raw_script *function);

/* Whether the function has any call by that name. */
bool ls_outline_calls(const struct ls_outline *outline, const struct ls_raw_script *function,
                      struct ls_slice callee);

/* Puts the frame at its function's call by that name if all of them are on one line, and otherwise
 * at the function's start, marked as approximate. */
void ls_outline_place(const struct ls_outline *outline, const struct ls_raw_script *function,
                      struct ls_slice callee, struct ls_draft *frame);

/* Puts it at an offset in its script; or if that is 0, approximately at its function's start. */
void ls_outline_place_at(const struct ls_outline *outline, const struct ls_raw_script *function,
                         uint32_t position, struct ls_draft *frame);

/* Marks a frame at the very start of a function as approximate, and moves it to the function's loop
 * if there is just one. */
void ls_outline_doubt_entry(const struct ls_outline *outline, const struct ls_raw_script *function,
                            struct ls_draft *frame);

/* Moves the frame to the last loop that begins shortly before it in the same function, if there is
 * one. */
bool ls_outline_move_to_loop(const struct ls_outline *outline, const struct ls_raw_script *function,
                             struct ls_draft *frame);

#endif
