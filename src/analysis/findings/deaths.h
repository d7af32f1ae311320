/* The processes that died of a signal, which a report leads with. */
#ifndef LS_ANALYSIS_FINDINGS_DEATHS_H
#define LS_ANALYSIS_FINDINGS_DEATHS_H

#include "core/format.h"
#include "query/scope.h"

struct ls_casualty {
    const struct ls_loop_row *loop; /* NULL for a command that had none. */
    const char *name;
    int signal;
};

struct ls_casualties {
    size_t count;
    const struct ls_casualty *all; /* One for each process, crashes first. */
    bool crashed;                  /* One of the signals is a fault, or SIGKILL. */
    const char *text;
};

/* Those of the scope's window. The scope owns them. */
struct ls_casualties ls_find_casualties(struct ls_scope *scope);

/* "SIGSEGV", or "signal 40". */
struct ls_text ls_signal_name(int signal);

#endif
