/* How much of the spool's file system the probe may take. In a container that is a 64 MB /dev/shm,
 * which the program may need more than we do. Any thread; changes errno. */
#ifndef LS_ROOM_H
#define LS_ROOM_H

#include "core/base.h"

enum ls_room_need {
    LS_ROOM_ESSENTIAL, /* Without it a loop, or its stalls, would not be recorded. */
    LS_ROOM_SPARE,     /* It only lets the collector fall further behind. */
};

/* Counts `bytes` as taken if they may be; otherwise sets errno to ENOSPC. */
bool ls_room_take(uint64_t bytes, enum ls_room_need need);
void ls_room_give(uint64_t bytes);

#endif
