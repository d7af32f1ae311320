/* A running process that was not started under loopscope: who it is, its memory and its libraries.
 * Opening one only reads. It belongs to one thread at a time. */
#ifndef LS_ATTACH_SUBJECT_H
#define LS_ATTACH_SUBJECT_H

#include <limits.h>
#include <sys/types.h>

#include "core/array.h"
#include "core/error.h"
#include "core/maps.h"
#include "target/image.h"

struct ls_subject {
    pid_t pid;
    uid_t owner;
    gid_t group;
    char path[24];           /* Of its folder in /proc. */
    int folder, tasks, root; /* These stay its own, even if the id is used again. */
    int program;
    char program_path[PATH_MAX]; /* As it sees it. */
    uint64_t born_wall_ns;
    int64_t ahead_ns; /* Its monotonic clock minus ours. */
    bool has_seccomp, has_shadow_stack;

    bool is_node;
    struct ls_target target; /* With Node's symbols. */
    struct ls_image node, libuv;

    /* As of the last ls_subject_read_maps. */
    char *maps_text;
    size_t maps_size;
    LS_ARRAY(struct ls_mapping) mappings;
};

/* Fails, with the cause and what to do about it, unless `pid` is a live Node or libuv process that
 * we may trace: with -ENOEXEC if it is some other program. With `may_wait`, one that has only just
 * started gets time to load. Call ls_subject_close either way. */
int ls_subject_open(struct ls_subject *subject, pid_t pid, bool may_wait, struct ls_error *err);
void ls_subject_close(struct ls_subject *subject);

bool ls_subject_is_alive(const struct ls_subject *subject);

/* For a process that may still be loading: sleeps a moment, reads the maps again, and returns true.
 */
bool ls_subject_wait_if_young(struct ls_subject *subject);

/* Returns 0 or a negative errno. */
int ls_subject_read_maps(struct ls_subject *subject);

/* NULL if nothing is mapped there. */
const struct ls_mapping *ls_subject_mapping(const struct ls_subject *subject, uint64_t address);

/* From the first of its libraries that exports it, or 0. `image` may be NULL. */
uint64_t ls_subject_symbol(const struct ls_subject *subject, const char *name,
                           struct ls_image *image);

/* Whether a probe in it has a segment, and so is recording. */
bool ls_subject_is_recorded(const struct ls_subject *subject);

#endif
