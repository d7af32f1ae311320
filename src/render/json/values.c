#include "render/json/values.h"

#include "core/utf8.h"

const char *const ls_queue_keys[LS_QUEUE_COUNT] = {"callback_ms", "tick_ms", "microtask_ms",
                                                   "gc_ms"};

static json_t *number(double value) {
    if (!isfinite(value))
        return json_null();
    return value == trunc(value) && fabs(value) < 1e15 ? json_integer((json_int_t)value)
                                                       : json_real(value);
}

json_t *ls_json_ms(double ns) {
    return number(ls_rounded_ms(ns));
}

json_t *ls_json_share(double share) {
    return number(ls_rounded_share(share));
}

json_t *ls_json_count(uint64_t count) {
    return count == LS_UNKNOWN ? json_null() : json_integer((json_int_t)count);
}

json_t *ls_json_instant(uint64_t wall_ns) {
    return wall_ns ? ls_json_ms((double)wall_ns) : json_null();
}

json_t *ls_json_text(const char *text) {
    if (!text || !*text)
        return json_null();
    char valid[4096];
    return json_stringn_nocheck(valid, ls_utf8_repair(valid, sizeof(valid), text, strlen(text)));
}

json_t *ls_json_id(int64_t id) {
    return id ? json_integer(id) : json_null();
}

json_t *ls_json_amount(enum ls_unit unit, double amount) {
    if (unit == LS_UNIT_COUNT)
        return ls_json_count(ls_whole_count(amount));
    return unit == LS_UNIT_SHARE ? ls_json_share(amount) : ls_json_ms(amount);
}

json_t *ls_json_unit(enum ls_unit unit) {
    static const char *const names[] = {
        [LS_UNIT_NS] = "ms", [LS_UNIT_SHARE] = "share", [LS_UNIT_COUNT] = "count"};
    return json_string(names[unit]);
}

json_t *ls_put_split(json_t *object, const uint64_t time_ns[LS_QUEUE_COUNT], unsigned measures) {
    ls_put(object, "total_ms", ls_json_ms((double)ls_split_ns(time_ns)));
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
        bool known = ls_queue_is_measured(queue, measures);
        ls_put(object, ls_queue_keys[queue], ls_json_ms(known ? (double)time_ns[queue] : NAN));
    }
    return object;
}

void ls_put_counts(json_t *object, struct ls_counts counts) {
    ls_put(object, "callbacks", ls_json_count(counts.callbacks));
    ls_put(object, "ticks", ls_json_count(counts.ticks));
    ls_put(object, "microtasks", ls_json_count(counts.microtasks));
    ls_put(object, "yields", ls_json_count(counts.yields));
}

static json_t *phase_json(const struct ls_usage *usage, unsigned phase,
                          const struct ls_passes *passes) {
    json_t *object = ls_put_split(json_object(), usage->time_ns[phase], usage->measures);
    if (passes && phase != LS_PHASE_MERGED) {
        ls_put(object, "count", ls_json_count(passes[phase].count));
        ls_put(object, "p50_ms", ls_json_ms(passes[phase].p50_ns));
        ls_put(object, "p99_ms", ls_json_ms(passes[phase].p99_ns));
        ls_put(object, "max_ms", ls_json_ms(passes[phase].max_ns));
    }
    return object;
}

static json_t *phases_json(const struct ls_usage *usage, const struct ls_passes *passes) {
    json_t *phases = json_object();
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++) {
        if (ls_usage_has_phase(usage, phase))
            ls_put(phases, ls_usage_phase_name(phase), phase_json(usage, phase, passes));
        else if (phase != LS_PHASE_MERGED)
            ls_put(phases, ls_phase_name(phase), json_null());
    }
    return phases;
}

void ls_put_usage(json_t *object, const struct ls_usage *usage, const struct ls_lag_summary *lag,
                  const struct ls_passes *passes) {
    ls_put(object, "wall_ms", ls_json_ms((double)ls_usage_wall_ns(usage)));
    ls_put(object, "wait_ms", ls_json_ms((double)usage->wait_ns));
    ls_put(object, "busy_ms", ls_json_ms((double)ls_usage_busy_ns(usage)));
    ls_put(object, "suspended_ms",
           ls_json_ms(usage->suspended_ns
                          ? (double)LS_MIN(usage->suspended_ns, ls_usage_busy_ns(usage))
                          : NAN));
    ls_put(object, "busy_share", ls_json_share(ls_usage_busy_share(usage)));
    ls_put(object, "iterations",
           ls_json_count(ls_measured_counts(usage->counts, usage->measures).iterations));
    ls_put_counts(object, ls_measured_counts(usage->counts, usage->measures));
    ls_put(object, "lag",
           json_pack("{so so so so}", "p50_ms", ls_json_ms(lag->p50_ns), "p90_ms",
                     ls_json_ms(lag->p90_ns), "p99_ms", ls_json_ms(lag->p99_ns), "max_ms",
                     ls_json_ms(lag->max_ns)));
    ls_put(object, "phases", phases_json(usage, passes));
}

json_t *ls_json_run(const struct ls_run_row *run) {
    uint64_t last_ns = ls_run_last_ns(run);
    json_t *object = json_object();
    ls_put(object, "id", json_integer(run->id));
    ls_put(object, "kind", ls_json_text(run->kind));
    ls_put(object, "command", ls_json_text(run->command));
    ls_put(object, "host", ls_json_text(run->host));
    ls_put(object, "start_ms", ls_json_instant(run->start_ns));
    ls_put(object, "seen_ms", ls_json_instant(last_ns));
    ls_put(object, "end_ms", ls_json_instant(run->end_ns));
    ls_put(object, "duration_ms", ls_json_ms((double)ls_minus(last_ns, run->start_ns)));
    ls_put(object, "exit_status",
           run->exit_status < 0 ? json_null() : json_integer(run->exit_status));
    ls_put(object, "exit_signal",
           run->exit_signal < 0 ? json_null() : json_integer(run->exit_signal));
    ls_put(object, "timed_out", json_boolean(run->timed_out));
    return object;
}

json_t *ls_json_loop(const struct ls_loop_row *loop) {
    json_t *object = json_object();
    ls_put(object, "id", json_integer(loop->id));
    ls_put(object, "service", ls_json_text(loop->service));
    ls_put(object, "pid", json_integer(loop->pid));
    ls_put(object, "parent_pid", json_integer(loop->parent_pid));
    ls_put(object, "tid", json_integer(loop->tid));
    ls_put(object, "thread", json_string(ls_thread_name(loop)));
    ls_put(object, "runtime", ls_json_text(loop->runtime));
    ls_put(object, "program", ls_json_text(loop->program));
    ls_put(object, "script", ls_json_text(loop->script));
    ls_put(object, "threshold_ms", ls_json_ms((double)loop->threshold_ns));
    ls_put(object, "start_ms", ls_json_instant(loop->start_ns));
    ls_put(object, "end_ms", ls_json_instant(loop->end_ns));
    ls_put(object, "killed", json_boolean(loop->killed));
    ls_put(object, "exit_signal",
           loop->exit_signal < 0 ? json_null() : json_integer(loop->exit_signal));
    ls_put(object, "note", ls_json_text(loop->note));
    return object;
}

json_t *ls_json_loop_view(const struct ls_loop_view *view) {
    json_t *object = ls_json_loop(view->loop);
    ls_put_usage(object, &view->usage, &view->lag, NULL);
    return object;
}

json_t *ls_json_scope(const struct ls_scope *scope) {
    return json_pack("{so s{so so sb}}", "run", ls_json_run(&scope->run), "window", "since_ms",
                     ls_json_instant(scope->from_ns), "until_ms", ls_json_instant(scope->to_ns),
                     "widened", scope->widened);
}
