#include "render/text/dump.h"

#include "render/text/parts.h"
#include "render/text/report.h"
#include "render/text/stalls.h"

enum { INDENT = 2 };

static struct ls_phrase verdict_of(const struct ls_dumped_thread *thread) {
    const struct ls_thread_sighting *seen = &thread->seen;
    struct ls_phrase verdict = {""};
    if (!seen->is_turning)
        ls_phrase_add(&verdict, "the loop has not turned for %s",
                      ls_show_ns((double)seen->held_ns).text);
    else if (seen->is_resting)
        ls_phrase_add(&verdict, "waiting in Atomics.wait");
    else if (!seen->busy_looks)
        ls_phrase_add(&verdict, "waiting for events");
    else
        ls_phrase_add(&verdict, "the loop is turning, and was busy at %u of %u looks",
                      seen->busy_looks, seen->looks);
    return verdict;
}

static struct ls_phrase whereabouts_of(const struct ls_dumped_thread *thread) {
    static const char *const queues[LS_QUEUE_COUNT] = {
        "a callback", "the nextTick queue", "the microtask queue", "the garbage collector"};
    const struct ls_thread_sighting *seen = &thread->seen;
    struct ls_phrase line = {""};
    if (!seen->samples) {
        ls_phrase_add(&line, "Working, but no sample could be taken: the thread had no CPU, or "
                             "could not be stopped.");
        return line;
    }
    if (seen->phase < 0)
        ls_phrase_add(&line, "Working in an unknown phase");
    else if (seen->phase == LS_PHASE_STARTUP)
        ls_phrase_add(&line, "Still starting up");
    else if (seen->phase == LS_PHASE_OUTSIDE)
        ls_phrase_add(&line, "Working outside the loop");
    else
        ls_phrase_add(&line, "Working in the %s phase", ls_phase_name((unsigned)seen->phase));
    if (seen->queue != LS_QUEUE_CALLBACK || seen->phase < LS_PHASE_OUTSIDE)
        ls_phrase_add(&line, ", in %s", queues[seen->queue]);
    ls_phrase_add(&line, "; %s", seen->state == LS_STATE_RUNNING ? "on CPU" : "blocked");
    if (seen->state != LS_STATE_RUNNING && seen->syscall)
        ls_phrase_add(&line, " in %s", seen->syscall);
    if (seen->state != LS_STATE_RUNNING && thread->cause && *thread->cause->target)
        ls_phrase_add(&line, " on %s", thread->cause->target);
    ls_phrase_add(&line, ".");
    return line;
}

void ls_text_dump(struct ls_terminal *out, const struct ls_dump *dump) {
    const struct ls_loop_row *process = dump->process;
    ls_print(out, LS_BOLD, "%s", process->service);
    ls_print(out, LS_PLAIN, "   pid %u   %s\n", process->pid, process->runtime);
    for (const struct ls_dumped_thread *thread = dump->threads;
         thread < dump->threads + dump->count; thread++) {
        ls_print(out, LS_BOLD,
                 "\n%s %u: ", thread->loop->thread == LS_THREAD_MAIN ? "Main thread" : "Worker",
                 thread->seen.tid);
        ls_paragraph(out, thread->seen.is_turning ? LS_GOOD : LS_BAD, INDENT, "%s",
                     verdict_of(thread).text);
        if (thread->activity == LS_ACTIVITY_WORKING)
            ls_paragraph(out, LS_PLAIN, INDENT, "%s", whereabouts_of(thread).text);
        if (thread->trace)
            ls_text_stack(out, thread->trace, thread->sources);
    }
    ls_text_findings(out, &dump->report);
}
