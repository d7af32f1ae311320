/* Reads the payload of a FRAMES record, trusting nothing in it. */
#ifndef LS_SYMBOLS_RAW_FRAMES_H
#define LS_SYMBOLS_RAW_FRAMES_H

#include "core/array.h"
#include "core/segment.h"
#include "symbols/builder.h"
#include "symbols/capture.h"

/* Its strings point into the payload. */
struct ls_captured_frame {
    struct ls_draft draft;
    uint64_t address;
    bool has_script;             /* A probe of version 1 sends none. */
    struct ls_raw_script script; /* Zeroes if it has none. */
    struct ls_slice callee;
    uint32_t position; /* In its script, for a frame with no line; or 0. */
};

struct ls_captured_frames {
    LS_ARRAY(struct ls_captured_frame) list; /* Innermost first. */
};

/* Replaces the list. It passes over frames of unknown kinds, and stops at one that is cut short. */
void ls_raw_frames_read(struct ls_bytes payload, struct ls_captured_frames *frames);

#endif
