/* Folded stacks, for flame graphs: `phase;outermost;...;innermost microseconds`. */
#include <inttypes.h>

#include "export/export.h"
#include "export/plain.h"
#include "export/tally.h"

static void write_line(const struct ls_tally *tally, void *context) {
    FILE *out = context;
    const struct ls_trace *trace = tally->key.trace;
    fputs(tally->key.phase ? tally->key.phase : "loop", out);
    if (trace->count == 0)
        fputs(";(no stack)", out);
    for (size_t i = trace->count; i-- > 0;) {
        /* With no line, so that a function is one box. */
        const char *file = trace->sites[i]->frame.file;
        fputc(';', out);
        ls_write_plain(out, ls_trace_name(trace, i), ';', ":");
        if (*file) {
            fputs(" (", out);
            ls_write_plain(out, file, ';', ":");
            fputc(')', out);
        }
    }
    fprintf(out, " %" PRIu64 "\n", (tally->weight_ns + LS_US / 2) / LS_US);
}

static bool write_folded(struct ls_scope *scope, const struct ls_selector *selector, FILE *out) {
    return ls_tally_samples(scope, selector, write_line, out);
}

const struct ls_format ls_format_folded = {
    .name = "folded",
    .suffix = ".folded",
    .content_type = "text/plain; charset=utf-8",
    .by_phase = true,
    .by_route = true,
    .when_empty = LS_NO_SAMPLES,
    .write = write_folded,
};
