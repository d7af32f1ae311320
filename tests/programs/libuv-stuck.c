/* Prints "ready" from a callback in one phase of its loop, and stays there.
 *
 *     libuv-stuck timers|idle|prepare|poll|check|close|pending spin|read */
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

static int spins;
static volatile unsigned long counter;

static __attribute__((noinline)) void stay(void) {
    char byte;
    puts("ready");
    fflush(stdout);
    while (spins || read(STDIN_FILENO, &byte, 1) > 0)
        counter++;
    _exit(0);
}

/* Each is a tail call, and so leaves no frame. */
static void on_handle(void *handle __attribute__((unused))) {
    stay();
}

static void on_written(uv_write_t *request __attribute__((unused)),
                       int status __attribute__((unused))) {
    stay();
}

int main(int argc, char **argv) {
    static union uv_any_handle handle;
    static uv_write_t request;
    uv_loop_t loop;
    uv_file ends[2];
    if (argc != 3 || uv_loop_init(&loop) < 0)
        return 2;
    const char *phase = argv[1];
    spins = strcmp(argv[2], "spin") == 0;
    if (strcmp(phase, "timers") == 0) {
        uv_timer_init(&loop, &handle.timer);
        uv_timer_start(&handle.timer, (uv_timer_cb)on_handle, 1, 0);
    } else if (strcmp(phase, "idle") == 0) {
        uv_idle_init(&loop, &handle.idle);
        uv_idle_start(&handle.idle, (uv_idle_cb)on_handle);
    } else if (strcmp(phase, "prepare") == 0) {
        uv_prepare_init(&loop, &handle.prepare);
        uv_prepare_start(&handle.prepare, (uv_prepare_cb)on_handle);
    } else if (strcmp(phase, "poll") == 0) {
        uv_async_init(&loop, &handle.async, (uv_async_cb)on_handle);
        uv_async_send(&handle.async);
    } else if (strcmp(phase, "check") == 0) {
        uv_check_init(&loop, &handle.check);
        uv_check_start(&handle.check, (uv_check_cb)on_handle);
        return uv_run(&loop, UV_RUN_NOWAIT);
    } else if (strcmp(phase, "close") == 0) {
        uv_timer_init(&loop, &handle.timer);
        uv_close(&handle.handle, (uv_close_cb)on_handle);
    } else {
        uv_pipe(ends, 0, 0);
        uv_pipe_init(&loop, &handle.pipe, 0);
        uv_pipe_open(&handle.pipe, ends[1]);
        uv_write(&request, &handle.stream, &(uv_buf_t){"x", 1}, 1, on_written);
    }
    return uv_run(&loop, UV_RUN_DEFAULT);
}
