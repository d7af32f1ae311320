/* Programs on libloopscope whose times are known: `hosted SCENARIO` prints what it measured. */
#include <stdio.h>
#include <string.h>

#include <loopscope.h>
#include <uv.h>

/* Prints a line with `name` and the milliseconds that it really took. */
static void spend(const char *name, uint64_t ms) {
    uint64_t start_ns = uv_hrtime();
    uv_sleep(ms);
    printf("%s %f\n", name, (double)(uv_hrtime() - start_ns) / 1e6);
}

static void spend_10_ms(loopscope_loop *loop, void *name) {
    (void)loop;
    spend(name, 10);
}

static void leave_ten_microtasks(loopscope_loop *loop, void *data) {
    (void)data;
    for (int i = 0; i < 10; i++)
        loopscope_name(loop, loopscope_queue_microtask(loop, spend_10_ms, "drain"),
                       "validate <row>");
}

static void ten_microtasks(loopscope_loop *loop, void *data) {
    loopscope_set_timeout(loop, 1, leave_ten_microtasks, data);
}

/* Spends time in each of the phase's three queues. */
static void fill_phase(loopscope_loop *loop, void *phase) {
    static char tick[32], microtask[32], callback[32];
    snprintf(callback, sizeof(callback), "%s.callback_ms", (const char *)phase);
    snprintf(tick, sizeof(tick), "%s.tick_ms", (const char *)phase);
    snprintf(microtask, sizeof(microtask), "%s.microtask_ms", (const char *)phase);
    spend(callback, 30);
    loopscope_next_tick(loop, spend_10_ms, tick);
    loopscope_queue_microtask(loop, spend_10_ms, microtask);
    loopscope_queue_microtask(loop, spend_10_ms, microtask);
}

static void phases(loopscope_loop *loop, void *data) {
    (void)data;
    fill_phase(loop, "startup");
    loopscope_set_timeout(loop, 0, fill_phase, "timers");
    loopscope_defer(loop, LOOPSCOPE_PENDING, fill_phase, "pending");
    loopscope_defer(loop, LOOPSCOPE_IDLE, fill_phase, "idle");
    loopscope_defer(loop, LOOPSCOPE_PREPARE, fill_phase, "prepare");
    loopscope_post(loop, fill_phase, "poll");
    loopscope_set_immediate(loop, fill_phase, "check");
    loopscope_defer(loop, LOOPSCOPE_CLOSE, fill_phase, "close");
}

int main(int argc, char **argv) {
    loopscope_loop *loop;
    if (argc != 2 || loopscope_create(NULL, &loop) < 0)
        return 2;
    loopscope_run(loop, strcmp(argv[1], "phases") == 0 ? phases : ten_microtasks, NULL);
    return loopscope_destroy(loop) != 0;
}
