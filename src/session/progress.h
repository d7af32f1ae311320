/* One line on stderr about a recording that is under way. A terminal's is kept up to date. */
#ifndef LS_SESSION_PROGRESS_H
#define LS_SESSION_PROGRESS_H

#include <sys/types.h>

#include "analysis/phrase.h"
#include "store/store.h"

struct ls_progress {
    bool is_live, is_shown;
    uint64_t start_ns, due_ns;
    struct ls_phrase line;
};

void ls_progress_begin(struct ls_progress *progress, const char *name, pid_t pid, bool quiet);
void ls_progress_show(struct ls_progress *progress, struct ls_store *store, int64_t run);

/* Call before anything else is printed. */
void ls_progress_hide(struct ls_progress *progress);

#endif
