/* What passes between `attach` and the probe that it loads into a process.
 *
 * `attach` makes the main thread call the entry, with settings as ls_process_adopt takes them, or
 * with none to end a recording. It learns the outcome by reading the exported state. The library
 * stays loaded, so a later `attach` may be of another version. */
#ifndef LS_ATTACHMENT_H
#define LS_ATTACHMENT_H

#include "core/base.h"

#define LS_ATTACH_ENTRY "loopscope_attach"
#define LS_ATTACH_STATE "loopscope_attachment"
#define LS_ATTACH_FILE "loopscope" /* The name of the memory file that it is loaded from. */

/* Settings that only `attach` has: when the process started, in nanoseconds since the Unix epoch;
 * and a file that it keeps locked for as long as the recording is to last. */
#define LS_ENV_BORN "LOOPSCOPE_BORN"
#define LS_ENV_LEASE "LOOPSCOPE_LEASE"

enum { LS_ATTACH_VERSION = 1, LS_ATTACH_MOST_LOOPS = 256 };

enum ls_attach_result {
    LS_ATTACH_DONE,
    LS_ATTACH_BUSY,     /* It is recording, or a loop has yet to leave the last recording. */
    LS_ATTACH_UNTESTED, /* This version of Node. */
    LS_ATTACH_NO_SPOOL, /* The process may not write there. */
    LS_ATTACH_FAILED,
};

struct ls_attachment {
    uint32_t version;
    uint32_t calls;  /* Rises when the entry is about to return, */
    uint32_t result; /* with this. */
    uint32_t is_recording, is_leased;
    uint64_t loops[LS_ATTACH_MOST_LOOPS]; /* The address of each that has been entered, or 0. */
};

#endif
