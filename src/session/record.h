/* Recording a command as a run: what `run`, `stress` and `check -- CMD` share. */
#ifndef LS_SESSION_RECORD_H
#define LS_SESSION_RECORD_H

#include "http/start.h"

/* Only `db` and `argv` are required. */
struct ls_recording {
    const char *db;
    char *const *argv;        /* Ends with NULL; argv[0] is looked up in PATH. */
    char *const *environment; /* NAME=VALUE to add for the command, ending with NULL. */
    const char *kind;         /* "run" unless given. */
    const char *label;        /* Stored in place of the executable's and the script's names. */
    const char *service, *without;
    struct ls_listen listen; /* Where to serve meanwhile. */
    uint64_t threshold_ns;   /* 0 leaves it to LOOPSCOPE_THRESHOLD or the default. */
    uint64_t duration_ns;    /* Ends the process tree after this long; 0 for no limit. */
    const char *sample_hz;
    bool trace;
    bool is_attached; /* To a process that goes on without us. The report goes to stdout. */
    bool quiet;       /* Says nothing about long stalls, and prints no report. */
};

struct ls_outcome {
    int64_t run;    /* 0 if the command was not started. */
    int status;     /* The command's; 128 + `signal`; 127, 126 or 1 if it could not be started. */
    int signal;     /* What killed it, or 0. */
    bool timed_out; /* `duration_ns` ended it. Dying of that counts as a status of 0. */
};

/* Runs the command to its end with this process's descriptors, passing signals on to it, and then
 * prints the report on stderr. Descendants that outlive it by seconds are left to a detached
 * collector. Call with no other thread running and no store open; it may be called again.
 *
 * Always fills `outcome`. Fails if the command could not be started or not all of it be stored. */
int ls_record_command(const struct ls_recording *recording, struct ls_outcome *outcome,
                      struct ls_error *err);

/* Ends this process by the signal that killed the command; otherwise returns its status. */
int ls_outcome_pass_on(const struct ls_outcome *outcome);

#endif
