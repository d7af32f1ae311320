#include "probe/uv/pool-job.h"

#include <uv.h>

#include "core/work-label.h"
#include "probe/host/peek.h"
#include "probe/uv/pool-queue.h"

#define DNS "DNS lookup"

struct ls_object ls_pool_job_wrapper;

#define ROW(type, tag, name)                                                                       \
    { offsetof(type, work_req), offsetof(type, loop), tag, name }
static const struct request_type {
    size_t work, loop;
    uv_req_type tag;
    const char *name;
} types[] = {
    ROW(uv_getaddrinfo_t, UV_GETADDRINFO, DNS),
    ROW(uv_getnameinfo_t, UV_GETNAMEINFO, DNS),
    ROW(uv_random_t, UV_RANDOM, "random bytes"),
    ROW(uv_fs_t, UV_FS, "file system"),
    ROW(uv_work_t, UV_WORK, NULL),
};

/* A job does not say which type of request it is part of. The true type always fits, but so can
 * what an earlier request left in the same memory, and then the type is unknown. */
static const struct request_type *type_of(uintptr_t work) {
    const struct request_type *found = NULL;
    uint64_t loop = ls_peek_word(work + offsetof(struct uv__work, loop));
    for (const struct request_type *type = types; type < types + LS_COUNTOF(types); type++) {
        uintptr_t request = work - type->work;
        if (!loop || ls_peek_word(request + type->loop) != loop ||
            (uv_req_type)ls_peek_word(request + offsetof(uv_req_t, type)) != type->tag)
            continue;
        if (found)
            return NULL;
        found = type;
    }
    return found;
}

static uintptr_t address_of(uintptr_t request) {
    uv_work_t copy;
    if (ls_peek(request, &copy, sizeof(copy)) != sizeof(copy))
        return 0;
    /* Node runs all its jobs through one function, from a request inside an object whose vtable,
     * two words earlier, tells their kind. */
    if (ls_object_holds(&ls_pool_job_wrapper, (uintptr_t)copy.work_cb))
        return ls_peek_word(request - 2 * sizeof(void *));
    return ls_work_label_get(copy.reserved, (uintptr_t)copy.work_cb);
}

struct ls_pool_job ls_pool_job_on(unsigned thread) {
    uintptr_t work = ls_pool_queue_running(thread);
    if (work == LS_POOL_SLOW_JOB)
        return (struct ls_pool_job){.name = DNS};
    const struct request_type *type = work ? type_of(work) : NULL;
    struct ls_pool_job job = {0};
    if (type)
        job = (struct ls_pool_job){type->name, type->name ? 0 : address_of(work - type->work)};
    return ls_pool_queue_running(thread) == work ? job : (struct ls_pool_job){0};
}
