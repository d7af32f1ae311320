/* The line of source that a frame points at. */
#ifndef LS_ANALYSIS_CAUSES_SOURCE_H
#define LS_ANALYSIS_CAUSES_SOURCE_H

#include <sys/types.h>

#include "core/stack.h"

struct ls_source_line {
    char text[512];       /* Trimmed UTF-8; a long line is cut around the frame's column. */
    const char *withheld; /* Why there is no text, in static words; or "". */
};

/* Fails if the file is missing, over 32 MB or may not be what ran: it lacks the frame's
 * fingerprint, or the frame has none and the file was touched after `started_ns`, when the program
 * started. A frame can be forged, so the file must also be a regular one, named like source code
 * once links are followed, that `owner`, who recorded the frame, could read too. A frame with no
 * line or no path fails with nothing withheld. */
bool ls_source_read(const struct ls_frame *frame, uid_t owner, uint64_t started_ns,
                    struct ls_source_line *line);

#endif
