/* Runs many idle libuv loops, one a thread, until stdin closes: sleepers COUNT PERIOD_MS. Each has
 * one timer that does nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static uint64_t period_ms;

static void on_timer(uv_timer_t *timer) {
    (void)timer;
}

static void sleep_forever(void *unused) {
    (void)unused;
    uv_loop_t loop;
    uv_timer_t timer;
    if (uv_loop_init(&loop) < 0)
        abort();
    uv_timer_init(&loop, &timer);
    uv_timer_start(&timer, on_timer, (uint64_t)random() % period_ms, period_ms);
    uv_run(&loop, UV_RUN_DEFAULT);
}

int main(int argc, char **argv) {
    if (argc != 3 || !(period_ms = strtoull(argv[2], NULL, 10)))
        return 2;
    const uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, 256 << 10};
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        uv_thread_t thread;
        if (uv_thread_create_ex(&thread, &options, sleep_forever, NULL) < 0)
            return 1;
    }
    while (getchar() != EOF)
        continue;
    return 0;
}
