libloopscope(3)

# NAME

libloopscope - an event loop with phases, ticks and microtasks that records itself

# SYNOPSIS

```
#include <loopscope.h>

cc app.c $(pkg-config --cflags --libs loopscope)
```

# DESCRIPTION

libloopscope adds to libuv a tick queue, a microtask queue, immediates, cheap timers and a choice of ordering policies.
Under *loopscope-run*(1) or beside *loopscope-daemon*(1) it records itself, and findings name the task that was running
and the one that queued it. With no collector it runs just the same.

This page is an overview. _loopscope.h_ states the contract of each call.

# FUNCTIONS

The loop
	*loopscope_create*, *loopscope_destroy*, *loopscope_run*, *loopscope_step*, *loopscope_stop*,
	*loopscope_poll_timeout*, *loopscope_data*, *loopscope_hold*, *loopscope_release*, *loopscope_get_stats*

Queueing a task
	*loopscope_next_tick*, *loopscope_queue_microtask*, *loopscope_set_immediate*, *loopscope_set_timeout*,
	*loopscope_set_interval*, *loopscope_defer*, *loopscope_queue_work*, *loopscope_watch*, *loopscope_post*

Changing a task
	*loopscope_cancel*, *loopscope_name*, *loopscope_keep_alive*, *loopscope_rewatch*

Using libuv's own handles
	*loopscope_uv*, *loopscope_drain*, *loopscope_owns_handle*

# RETURN VALUE

Errors are negative errno values, and a call that fails has changed nothing. Queueing a task returns a positive id,
which stays safe to use after the task is gone.

# THREADS

A loop belongs to one thread at a time. Only *loopscope_post* may be called from others.

# EXAMPLES

This prints "tick", then "timeout".

```
#include <loopscope.h>
#include <stdio.h>

static void say(loopscope_loop *loop, void *word) {
    puts(word);
}

static void entry(loopscope_loop *loop, void *data) {
    loopscope_set_timeout(loop, 0, say, "timeout");
    loopscope_next_tick(loop, say, "tick");
}

int main(void) {
    loopscope_loop *loop;
    if (loopscope_create(NULL, &loop) < 0)
        return 1;
    loopscope_run(loop, entry, NULL);
    return loopscope_destroy(loop) < 0;
}
```

# SEE ALSO

*loopscope*(1), which lists the variables that control recording.
