/* The database's side of one recorded command: its spool, its collector and its report. record.c
 * has the process's side. */
#ifndef LS_SESSION_SESSION_H
#define LS_SESSION_SESSION_H

#include <stdio.h>
#include <sys/types.h>

#include "collector/collector.h"
#include "launch/private-spool.h"
#include "session/record.h"

enum { LS_SESSION_MOST_ALERTS = 16 };

struct ls_session {
    struct ls_private_spool spool; /* Its path is empty if none could be made. */
    int64_t run;
    uint64_t due_ns; /* When ls_session_collect_if_due next has work, on the monotonic clock. */
    bool unfinished; /* Loops were still running at ls_session_finish. */

    /* Private. */
    const struct ls_recording *recording;
    char db[PATH_MAX];
    struct ls_store *store;
    struct ls_collector *collector;
    struct ls_server *server;
    int64_t offset_ns; /* Fixed, so that a step of the clock does not tear the run. */
    uint64_t start_ns, second_ns;
    struct ls_error no_spool;
    size_t alert_count;
    int64_t alerts[LS_SESSION_MOST_ALERTS];
};

struct ls_exit {
    int status, signal;
    bool timed_out;
};

/* Does all that could fail before the command starts. For an attached one, the caller then makes
 * the spool. Call ls_session_close either way. */
int ls_session_open(struct ls_session *session, const struct ls_recording *recording,
                    struct ls_error *err);

/* For once the command has started: the first call adds the run. A failure to store is retried by
 * the next. Returns how many loops are running. */
size_t ls_session_collect(struct ls_session *session, enum ls_pass pass);
void ls_session_collect_if_due(struct ls_session *session);

/* This process has reaped `pid`, which died of `signal`. */
void ls_session_add_death(struct ls_session *session, pid_t pid, int signal);

/* Call just before ending the command because its time is up. */
void ls_session_time_out(struct ls_session *session);

/* Stores the rest, and prints the report. */
int ls_session_finish(struct ls_session *session, struct ls_exit exit, struct ls_error *err);

/* Stops serving and closes the database, so that the process may fork. Leaves the spool. */
void ls_session_close(struct ls_session *session);

/* After that, in the background: collects until the last loop ends or SIGTERM comes, which must be
 * blocked, and then removes the spool. */
void ls_session_finish_alone(struct ls_session *session);

#endif
