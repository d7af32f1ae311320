/* The parts of the probes that a user can switch off. */
#ifndef LS_PART_H
#define LS_PART_H

#include "core/error.h"

/* The numbers are part of the segment's format. */
enum ls_part {
    LS_PART_POOL,
    LS_PART_SIGNALS,
    LS_PART_PHASES,
    LS_PART_QUEUES,
    LS_PART_STACKS,
    LS_PART_REQUESTS,
    LS_PART_NODE,
    LS_PART_THREAD,
    LS_PART_COUNT,
};

extern const char *const ls_part_names[LS_PART_COUNT];

/* Reads names in any letter case, between commas or spaces, into a set of bits. Fails with -EINVAL
 * for an unknown name, but still gives the others. */
int ls_parts_parse(const char *text, unsigned *parts, struct ls_error *err);

#endif
