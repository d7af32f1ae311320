/* The notes that processes leave when they cannot be probed. */
#ifndef LS_COLLECTOR_NOTES_H
#define LS_COLLECTOR_NOTES_H

#include "store/store.h"

/* Stores the note that is open as `fd`, inside a write transaction. Fails with -EBADMSG. */
int ls_note_ingest(struct ls_store *store, int64_t run, int fd, const char *name,
                   struct ls_error *err);

/* Whether the file is for that function: a note, or a count of pruned segments. */
bool ls_is_note(const char *name);

#endif
