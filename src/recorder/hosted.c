#include "recorder/hosted.h"

/* Records nothing until the recorder lands. */
struct ls_recorder *ls_hosted_open(uv_loop_t *loop LS_UNUSED, const struct ls_jobs *jobs LS_UNUSED,
                                   const char *service LS_UNUSED) {
    return NULL;
}
void ls_hosted_close(struct ls_recorder *recorder LS_UNUSED) {}
int ls_hosted_run(struct ls_recorder *recorder LS_UNUSED, uv_loop_t *loop, uv_run_mode mode) {
    return uv_run(loop, mode);
}
int ls_hosted_alive(struct ls_recorder *recorder LS_UNUSED, const uv_loop_t *loop) {
    return uv_loop_alive(loop);
}
int ls_hosted_timeout(struct ls_recorder *recorder LS_UNUSED, const uv_loop_t *loop) {
    return uv_backend_timeout(loop);
}
void ls_hosted_drain(struct ls_recorder *recorder LS_UNUSED, enum ls_queue queue LS_UNUSED) {}
uint64_t ls_hosted_callback_end(struct ls_recorder *recorder LS_UNUSED) {
    return 0;
}
void ls_hosted_timer(struct ls_recorder *recorder LS_UNUSED, uint64_t due_ns LS_UNUSED) {}
