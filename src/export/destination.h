/* A file that appears whole or not at all. For the command line: there is one at a time, and it
 * takes over the signals that end a process, to clean up first. */
#ifndef LS_EXPORT_DESTINATION_H
#define LS_EXPORT_DESTINATION_H

#include <limits.h>
#include <stdio.h>

#include "core/error.h"

struct ls_destination {
    FILE *stream;
    const char *draft; /* The stream's file, until it is renamed; NULL for a pipe or a device. */
    char path[PATH_MAX];
};

/* Refuses to replace a loopscope database, or a file that belongs to one. A new file is readable by
 * its owner only if `secret`; one that is replaced keeps its mode. */
int ls_destination_open(struct ls_destination *destination, const char *path, bool secret,
                        struct ls_error *err);

/* Each of these closes it. */
int ls_destination_commit(struct ls_destination *destination, struct ls_error *err);
void ls_destination_discard(struct ls_destination *destination);

#endif
