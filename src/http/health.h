/* What a collector last said about itself. Any thread may call these. */
#ifndef LS_HTTP_HEALTH_H
#define LS_HTTP_HEALTH_H

#include <pthread.h>

#include "core/error.h"

/* Zero-initialised, there is no collector. */
struct ls_health {
    pthread_mutex_t lock;
    uint64_t heard_ns;
    struct ls_error problem;
};

enum ls_collecting { LS_NO_COLLECTOR, LS_COLLECTING, LS_NOT_COLLECTING };

/* `problem` is NULL if there is none. */
void ls_health_set(struct ls_health *health, const char *problem, uint64_t now_ns);

/* With LS_NOT_COLLECTING, `problem` says why. It may be NULL. */
enum ls_collecting ls_health_get(struct ls_health *health, uint64_t now_ns,
                                 struct ls_error *problem);

#endif
