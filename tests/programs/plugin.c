/* A plug-in that runs a loop, and says which version of itself it is and which libuv it has. */
#include <stdio.h>
#include <uv.h>

#include "core/base.h"

#ifndef VERSION
#define VERSION "first"
#endif

int run(void);
void *pump(const volatile int *stop);

static void work(uv_async_t *async) {
    uv_sleep(100);
    printf("%s %s\n", VERSION, uv_version_string());
    uv_close((uv_handle_t *)async, NULL);
}

/* Optimized, it ends in a jump to uv_run, which then seems to be called by the host. */
int run(void) {
    static uv_loop_t loop;
    static uv_async_t async;
    uv_loop_init(&loop);
    uv_async_init(&loop, &async, work);
    uv_async_send(&async);
    return uv_run(&loop, UV_RUN_DEFAULT);
}

static void do_nothing(uv_idle_t *idle LS_UNUSED) {}

void *pump(const volatile int *stop) {
    static uv_loop_t loop;
    static uv_idle_t idle;
    uv_loop_init(&loop);
    uv_idle_init(&loop, &idle);
    uv_idle_start(&idle, do_nothing);
    while (!*stop && uv_loop_alive(&loop))
        uv_run(&loop, UV_RUN_NOWAIT);
    return NULL;
}
