/* This process's descendants. */
#ifndef LS_LAUNCH_TREE_H
#define LS_LAUNCH_TREE_H

#include <sys/types.h>

#include "core/base.h"

enum { LS_TREE_MOST_STRANGERS = 64 };

struct ls_tree {
    /* Children that are not the command's, such as the `tee` in `loopscope run ... 2> >(tee log)`.
     * They and their descendants are left alone. */
    size_t stranger_count;
    pid_t strangers[LS_TREE_MOST_STRANGERS];
};

/* From now on orphaned descendants become this process's children, so that none is lost. */
void ls_tree_open(struct ls_tree *tree);
void ls_tree_close(void);

/* Sends `signal` to every living descendant, and returns how many there are. 0 only counts. */
size_t ls_tree_signal(const struct ls_tree *tree, int signal);

#endif
