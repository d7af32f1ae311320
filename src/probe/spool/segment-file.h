/* A probe's files in the spool. No descriptor stays open in the user's process. */
#ifndef LS_SEGMENT_FILE_H
#define LS_SEGMENT_FILE_H

#include "probe/spool/ring.h"

/* Creates, maps and publishes a segment, filling in the identity's magic, version and id. Returns
 * NULL and sets errno on failure. */
struct ls_segment *ls_segment_create(const struct ls_identity *identity);

/* Tells the collector that the loop is gone, by dropping the mapping and so the lock. */
/* For the functions below. The caller keeps it, since the file could be written to. */
size_t ls_segment_size(bool traced);

/* The process has been given another spool, which may have another owner. */
void ls_segment_forget_spool(void);

/* Whether it is this process's, its file has been deleted, and there is a spool to put it back in.
 * Any thread. */
bool ls_segment_is_missing(const struct ls_segment *segment);

/* Gives it a new file, with the same name and contents, at the same address. What another thread
 * writes meanwhile may be lost. */
bool ls_segment_put_back(struct ls_segment *segment, size_t size,
                         const struct ls_ring_writer *const writers[LS_RING_COUNT]);

void ls_segment_unmap(struct ls_segment *segment, size_t size);

/* In a forked child: puts private memory in the mapping's place, so that the child neither writes
 * to its parent's segment nor keeps it alive. */
void ls_segment_disown(struct ls_segment *segment, size_t size);

/* Says why this process is not recorded, if the spool can be written at all. */
void ls_segment_leave_note(const char *reason);

#endif
