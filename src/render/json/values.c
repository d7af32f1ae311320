#include "render/json/values.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>

#include "analysis/causes/classify.h"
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
    return number(round(ns) / (double)LS_MS);
}

json_t *ls_json_share(double share) {
    return number(round(share * 1e4) / 1e4);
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

json_t *ls_json_format(const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    return ls_json_text(text);
}

const char *ls_usage_phase_name(unsigned phase) {
    return phase == LS_PHASE_MERGED ? "merged" : ls_phase_name(phase);
}

bool ls_queue_is_measured(unsigned queue, unsigned measures) {
    return (measures & ls_queue_needs(queue)) == ls_queue_needs(queue);
}

json_t *ls_json_split(const uint64_t time_ns[LS_QUEUE_COUNT], unsigned measures) {

    json_t *split = json_object();
    ls_put(split, "total_ms", ls_json_ms((double)ls_split_ns(time_ns)));
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
        bool known = ls_queue_is_measured(queue, measures);
        ls_put(split, ls_queue_keys[queue], ls_json_ms(known ? (double)time_ns[queue] : NAN));
    }
    return split;
}

struct ls_lag_summary ls_lag_summarize(const struct ls_lag *lag) {
    if (lag->observed_ns <= 0)
        return (struct ls_lag_summary){NAN, NAN, NAN, NAN};
    return (struct ls_lag_summary){ls_lag_quantile_ns(lag, 0.5), ls_lag_quantile_ns(lag, 0.9),
                                   ls_lag_quantile_ns(lag, 0.99), lag->max_ns};
}

static json_t *count_if(uint64_t count, unsigned measured) {
    return ls_json_count(measured ? count : LS_UNKNOWN);
}

void ls_put_counts(json_t *object, const struct ls_counts *counts, unsigned measures) {
    ls_put(object, "callbacks", count_if(counts->callbacks, measures & LS_MEASURES_CALLBACKS));
    ls_put(object, "ticks", count_if(counts->ticks, measures & LS_MEASURES_TICKS));
    ls_put(object, "microtasks", count_if(counts->microtasks, measures & LS_MEASURES_MICROTASKS));
    ls_put(object, "yields", ls_json_count(counts->yields));
}

static json_t *phases_json(const struct ls_usage *usage) {
    json_t *phases = json_object();
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++) {
        bool known = phase >= LS_PHASE_OUTSIDE || (usage->measures & LS_MEASURES_PHASES);
        if (phase != LS_PHASE_MERGED || ls_usage_phase_ns(usage, phase) > 0)
            ls_put(phases, ls_usage_phase_name(phase),
                   known ? ls_json_split(usage->time_ns[phase], usage->measures) : json_null());
    }
    return phases;
}

void ls_put_usage(json_t *object, const struct ls_usage *usage, const struct ls_lag_summary *lag) {
    ls_put(object, "wall_ms", ls_json_ms((double)ls_usage_wall_ns(usage)));
    ls_put(object, "wait_ms", ls_json_ms((double)usage->wait_ns));
    ls_put(object, "busy_ms", ls_json_ms((double)ls_usage_busy_ns(usage)));
    ls_put(object, "busy_share", ls_json_share(ls_usage_busy_share(usage)));
    ls_put(object, "iterations", ls_json_count(usage->counts.iterations));
    ls_put_counts(object, &usage->counts, usage->measures);
    ls_put(object, "lag",
           json_pack("{so so so so}", "p50_ms", ls_json_ms(lag->p50_ns), "p90_ms",
                     ls_json_ms(lag->p90_ns), "p99_ms", ls_json_ms(lag->p99_ns), "max_ms",
                     ls_json_ms(lag->max_ns)));
    ls_put(object, "phases", phases_json(usage));
}

json_t *ls_json_run(const struct ls_run_row *run) {
    uint64_t last_ns = LS_MAX(run->seen_ns, run->end_ns);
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
    ls_put(object, "thread", json_string(loop->thread == LS_THREAD_MAIN ? "main" : "worker"));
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

json_t *ls_document_begin(const struct ls_scope *scope) {
    return json_pack("{so s{so so}}", "run", ls_json_run(&scope->run), "window", "since_ms",
                     ls_json_instant(scope->from_ns), "until_ms", ls_json_instant(scope->to_ns));
}

int ls_document_finish(json_t *document, int rc, json_t **out, struct ls_error *err) {
    if (rc == 0 && !document)
        rc = ls_fail(err, -ENOMEM, "out of memory");
    if (rc == 0)
        *out = document;
    else
        json_decref(document);
    return rc;
}

int ls_document(struct ls_store *store, const struct ls_selector *selector, ls_build_fn *build,
                json_t **out, struct ls_error *err) {
    struct ls_scope scope;
    int rc = ls_scope_open(store, selector, &scope, err);
    if (rc < 0)
        return rc;
    json_t *document = ls_document_begin(&scope);
    rc = build(&scope, selector, document, err);
    int failure = ls_scope_close(&scope, err);
    return ls_document_finish(document, failure < 0 ? failure : rc, out, err);
}
