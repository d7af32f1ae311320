/* Small files of /proc. */
#ifndef LS_ATTACH_PROC_H
#define LS_ATTACH_PROC_H

#include <sys/types.h>

#include "core/array.h"
#include "probe/host/thread.h"

/* Reads up to `size` - 1 bytes of a file under `folder`, and ends them with a NUL. Returns how
 * many, or a negative errno and empty text. */
ssize_t ls_proc_read(int folder, char *text, size_t size, const char *format, ...) LS_PRINTF(4, 5);

/* The same for a whole file of at most `most` bytes. The caller frees `*text`. */
ssize_t ls_proc_read_all(int folder, const char *name, size_t most, char **text);

/* What follows "NAME:" in the text of `status`, or "". */
const char *ls_proc_field(const char *status, const char *name);

struct ls_proc_ids {
    LS_ARRAY(pid_t) list; /* The caller frees its items. */
};

/* The numbers in a folder: the processes in /proc, or the threads in a `task`, the main one first.
 */
struct ls_proc_ids ls_proc_list(int folder);

/* Of a process in /proc, or a thread in a process's `task`. `state` is 0 if it has gone. */
struct ls_proc_stat {
    char state;
    pid_t parent;
    uint64_t start_ticks; /* Since the host started. */
    char name[20];
};

struct ls_proc_stat ls_proc_stat(int folder, pid_t id);

/* Looks at a thread in a process's `task`, without waking it. False if it has gone. */
bool ls_proc_examine(int folder, pid_t tid, struct ls_thread_status *status);

#endif
