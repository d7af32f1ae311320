/* What to call a running process, and which others a user may have meant by it. */
#ifndef LS_ATTACH_NAMES_H
#define LS_ATTACH_NAMES_H

#include "attach/subject.h"
#include "core/segment.h"
#include "launch/program.h"

/* Such as "node server.js". Its other arguments can hold secrets. */
struct ls_program_name ls_subject_name(const struct ls_subject *subject);

/* For its loops' segments: all but the thread and the time. */
struct ls_identity ls_subject_identity(const struct ls_subject *subject);

/* Whether it is npm, pm2 or the like, which only start the program that matters. */
bool ls_subject_is_launcher(const struct ls_subject *subject);

enum { LS_MOST_RELATIVES = 32 };

struct ls_relatives {
    size_t count;
    struct ls_relative {
        pid_t pid;
        struct ls_program_name name;
    } all[LS_MOST_RELATIVES];
};

/* The Node processes that descend from `pid`, without launchers. Changes nothing in them. */
void ls_relatives_find(pid_t pid, struct ls_relatives *relatives);

#endif
