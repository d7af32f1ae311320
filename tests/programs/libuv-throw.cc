// Tests in a row, as in a test runner. Some throw from their timer, and all clean up properly.
#include <cstdio>
#include <sys/mman.h>
#include <uv.h>

static void run_test(bool fails) {
    void *memory = mmap(nullptr, sizeof(uv_loop_t), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uv_loop_t *loop = static_cast<uv_loop_t *>(memory);
    uv_timer_t timer;
    uv_loop_init(loop);
    uv_timer_init(loop, &timer);
    timer.data = &fails;
    auto fire = [](uv_timer_t *fired) {
        if (*static_cast<bool *>(fired->data))
            throw 1;
        uv_sleep(100);
    };
    uv_timer_start(&timer, fire, 1, 0);
    try {
        uv_run(loop, UV_RUN_DEFAULT);
    } catch (int) {
        puts("caught");
    }
    uv_close(reinterpret_cast<uv_handle_t *>(&timer), nullptr);
    uv_run(loop, UV_RUN_DEFAULT);
    printf("closed %d\n", uv_loop_close(loop));
    mprotect(loop, sizeof(*loop), PROT_NONE);
}

int main() {
    run_test(true);
    run_test(false);
    run_test(true);
}
