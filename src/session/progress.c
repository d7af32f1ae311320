#include "session/progress.h"

#include <inttypes.h>

#include "analysis/amount.h"
#include "analysis/report.h"
#include "core/clock.h"
#include "render/text/terminal.h"

/* A report on a long recording with many stalls takes a while, and is read this much more rarely.
 */
enum { COST_FACTOR = 50 };

void ls_progress_begin(struct ls_progress *progress, const char *name, pid_t pid, bool quiet) {
    *progress = (struct ls_progress){.is_live = !quiet && ls_terminal_of(stderr).colour,
                                     .start_ns = ls_monotonic_ns()};
    if (!quiet)
        ls_complain("recording %s (pid %d); Ctrl-C ends it", name, pid);
}

static void update(struct ls_progress *progress, struct ls_store *store, int64_t run,
                   uint64_t now) {
    struct ls_report report;
    if (ls_report_read(store, &(struct ls_selector){.run = run, .limit = 1}, &report,
                       &(struct ls_error){""}) < 0)
        return;
    progress->line = (struct ls_phrase){""};
    ls_phrase_add(&progress->line, "%" PRIu64 " s   %s stall%s",
                  (now - progress->start_ns) / LS_SECOND, ls_format_count(report.total.stalls).text,
                  ls_plural(report.total.stalls));
    if (report.lead)
        ls_phrase_add(&progress->line, "   %s busy   lag max %s",
                      ls_show_share(ls_usage_busy_share(&report.lead->usage)).text,
                      ls_show_ns(report.lead->lag.max_ns).text);
    ls_scope_free(&report.scope);
}

void ls_progress_show(struct ls_progress *progress, struct ls_store *store, int64_t run) {
    uint64_t now = ls_monotonic_ns();
    if (!progress->is_live)
        return;
    if (now >= progress->due_ns) {
        update(progress, store, run, now);
        progress->due_ns = now + LS_MAX(LS_SECOND, (ls_monotonic_ns() - now) * COST_FACTOR);
    }
    fputs(progress->line.text, stderr);
    progress->is_shown = true;
}

void ls_progress_hide(struct ls_progress *progress) {
    if (progress->is_shown)
        fputs("\r\033[K", stderr);
    progress->is_shown = false;
}
