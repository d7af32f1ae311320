/* Reads the payload of a FRAMES record, trusting nothing in it. */
#ifndef LS_SYMBOLS_RAW_FRAMES_H
#define LS_SYMBOLS_RAW_FRAMES_H

#include "symbols/builder.h"
#include "symbols/symbols.h"

/* Takes the first frame off `rest`. Returns false at the end, or at a frame that is cut short or
 * of no known kind. The draft's strings point into the payload. */
bool ls_raw_frames_next(struct ls_bytes *rest, struct ls_draft *draft, uint64_t *address);

#endif
