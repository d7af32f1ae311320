#include "render/json/dump.h"

#include "render/json/cause.h"
#include "render/json/report.h"

static json_t *stack_json(const struct ls_dumped_thread *thread) {
    json_t *stack = json_array();
    for (size_t i = 0; thread->trace && i < thread->trace->count; i++) {
        json_t *frame = ls_json_frame(ls_trace_at(thread->trace, i));
        if (thread->sources && thread->sources[i])
            ls_put(frame, "source", ls_json_text(thread->sources[i]));
        ls_append(stack, frame);
    }
    return stack;
}

static json_t *thread_json(const struct ls_dumped_thread *thread) {
    const struct ls_thread_sighting *seen = &thread->seen;
    bool works = thread->activity == LS_ACTIVITY_WORKING, is_sampled = works && seen->samples;
    bool is_blocked = is_sampled && seen->state != LS_STATE_RUNNING;
    json_t *object = json_object();
    ls_put(object, "tid", json_integer(seen->tid));
    ls_put(object, "thread", json_string(ls_thread_name(thread->loop)));
    ls_put(object, "loop", json_integer(thread->loop->id));
    ls_put(object, "state", json_string(works ? "working" : "waiting"));
    ls_put(object, "turning", json_boolean(seen->is_turning));
    ls_put(object, "held_ms", ls_json_ms(seen->is_turning ? NAN : (double)seen->held_ns));
    ls_put(object, "busy_share", ls_json_share((double)seen->busy_looks / seen->looks));
    ls_put(
        object, "phase",
        ls_json_text(is_sampled && seen->phase >= 0 ? ls_phase_name((unsigned)seen->phase) : NULL));
    ls_put(object, "queue", ls_json_text(is_sampled ? ls_queue_name((unsigned)seen->queue) : NULL));
    ls_put(object, "on_cpu", is_sampled ? json_boolean(!is_blocked) : json_null());
    ls_put(object, "syscall", ls_json_text(is_blocked ? seen->syscall : NULL));
    ls_put(object, "target",
           ls_json_text(is_blocked && thread->cause ? thread->cause->target : NULL));
    ls_put(object, "samples", json_integer(seen->samples));
    ls_put(object, "pause_ms", ls_json_ms(seen->pause_ns ? (double)seen->pause_ns : NAN));
    ls_put(object, "stack", stack_json(thread));
    return object;
}

json_t *ls_json_dump(const struct ls_dump *dump) {
    json_t *document = json_object(), *threads = json_array();
    for (size_t i = 0; i < dump->count; i++)
        ls_append(threads, thread_json(&dump->threads[i]));
    ls_put(document, "pid", json_integer(dump->process->pid));
    ls_put(document, "service", ls_json_text(dump->process->service));
    ls_put(document, "runtime", ls_json_text(dump->process->runtime));
    ls_put(document, "time", ls_json_instant(dump->report.scope.to_ns));
    ls_put(document, "threads", threads);
    ls_put(document, "findings", ls_json_findings(&dump->report));
    return document;
}
