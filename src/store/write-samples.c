/* Frames, stacks and samples. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "store/tiers.h"
#include "store/workspace.h"

struct frame_list {
    size_t count;
    int64_t ids[LS_STACK_MOST_FRAMES];
};

static int64_t intern_frame(struct ls_store *store, const struct ls_frame *frame) {
    const struct ls_bound values[] = {
        LS_INT(frame->kind),        LS_TEXT(frame->function), LS_TEXT(frame->file),
        LS_TEXT(frame->module),     LS_INT(frame->line),      LS_INT(frame->column),
        LS_INT(frame->approximate), LS_INT(frame->ignored),   LS_INT(frame->fingerprint)};
    int64_t id =
        ls_sql_run(store, ls_sql(store,
                                 "SELECT id FROM frames WHERE (kind, function, file, module,"
                                 " line, col, approximate, ignored, fingerprint)"
                                 " = (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                                 values, LS_COUNTOF(values)));
    if (id)
        return id;
    return ls_sql_run(
        store,
        ls_sql(store, "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
               values, LS_COUNTOF(values)));
}

static int64_t intern_list(struct ls_store *store, const struct frame_list *list) {
    if (!list->count)
        return 0;
    char json[LS_STACK_MOST_FRAMES * 21 + 2], *end = json;
    for (size_t i = 0; i < list->count; i++)
        end += sprintf(end, "%c%" PRId64, i ? ',' : '[', list->ids[i]);
    stpcpy(end, "]");
    int64_t id = LS_RUN(store, "SELECT id FROM stacks WHERE frames = ?", LS_TEXT(json));
    return id ? id
              : LS_RUN(store, "INSERT INTO stacks VALUES (NULL, ?) RETURNING id", LS_TEXT(json));
}

int64_t ls_store_intern_stack(struct ls_store *store, const struct ls_stack *stack) {
    struct frame_list list;
    for (list.count = 0; list.count < stack->count; list.count++)
        list.ids[list.count] = intern_frame(store, &stack->frames[list.count]);
    return intern_list(store, &list);
}

#define ADD_TO_STALL_SAMPLES                                                                       \
    " ON CONFLICT DO UPDATE SET count = count + excluded.count,"                                   \
    " weight_ns = weight_ns + excluded.weight_ns, first_ns = min(first_ns, excluded.first_ns)"

void ls_store_put_request(struct ls_store *store, int64_t stall,
                          const struct ls_request_facts *request) {
    LS_RUN(store, "REPLACE INTO requests VALUES (?, ?, ?, ?, ?)", LS_INT(stall),
           LS_INT(request->id), LS_TEXT(request->route), LS_TEXT(request->trace.trace_id),
           LS_TEXT(request->trace.span_id));
}

static void add_stall_sample(struct ls_store *store, const struct ls_stored_sample *sample) {
    if (sample->request)
        ls_store_put_request(store, sample->stall, sample->request);
    LS_RUN(store,
           "INSERT INTO stall_samples VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, "
           "?)" ADD_TO_STALL_SAMPLES,
           LS_INT(sample->stall), LS_INT(sample->stack), LS_INT(sample->phase),
           LS_INT(sample->queue), LS_INT(sample->state), LS_TEXT(sample->syscall),
           LS_INT(sample->weight_ns), LS_INT(sample->time_ns), LS_INT(sample->job),
           LS_INT(sample->sign), LS_INT(sample->request ? sample->request->id : 0),
           LS_TEXT(sample->target ? sample->target : ""));
    bool loading = sample->sign == LS_SIGN_LOADING;
    if (sample->sign != LS_SIGN_NONE)
        LS_RUN(store,
               "UPDATE stalls SET loading_ns = loading_ns + ?, running_ns = running_ns + ?"
               " WHERE id = ? AND (early OR phase = ?)",
               LS_INT(loading ? sample->weight_ns : 0), LS_INT(loading ? 0 : sample->weight_ns),
               LS_INT(sample->stall), LS_INT(LS_PHASE_OUTSIDE));
}

void ls_store_add_sample(struct ls_store *store, struct ls_origin origin,
                         const struct ls_stored_sample *sample) {
    if (sample->stall)
        add_stall_sample(store, sample);
    else
        LS_RUN(store,
               "INSERT INTO profile_samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?) ON CONFLICT"
               " DO UPDATE SET count = count + 1, weight_ns = weight_ns + excluded.weight_ns",
               LS_INT(origin.run), LS_INT(ls_round_down(sample->time_ns, LS_SECOND)),
               LS_INT(origin.loop), LS_INT(sample->stack), LS_INT(sample->phase),
               LS_INT(sample->queue), LS_INT(sample->state), LS_TEXT(sample->syscall),
               LS_INT(sample->weight_ns), LS_TEXT(sample->request ? sample->request->route : ""),
               LS_INT(sample->stalled));
}

static void load_list(struct ls_store *store, int64_t stack, struct frame_list *list) {
    sqlite3_stmt *row = LS_SQL(store, "SELECT frames FROM stacks WHERE id = ?", LS_INT(stack));
    list->count = ls_sql_row(store, row) ? ls_row_frame_ids(ls_sql_text(row, 0), list->ids) : 0;
    sqlite3_reset(row);
}

static bool replace_tail(struct frame_list *list, const struct frame_list *from,
                         const struct frame_list *to) {
    size_t kept = list->count - from->count;
    if (list->count < from->count ||
        memcmp(list->ids + kept, from->ids, from->count * sizeof(int64_t)) != 0)
        return false;
    list->count = LS_MIN(kept + to->count, LS_STACK_MOST_FRAMES);
    memcpy(list->ids + kept, to->ids, (list->count - kept) * sizeof(int64_t));
    return true;
}

void ls_store_refine_samples(struct ls_store *store, int64_t stall, int64_t from, int64_t to) {
    struct frame_list before, after, list;
    load_list(store, from, &before);
    load_list(store, to, &after);
    if (!before.count || !after.count || from == to)
        return;

    /* Downwards, so that the stacks that this makes are not met again. */
    for (int64_t stack = INT64_MAX;;) {
        stack = LS_RUN(
            store, "SELECT max(stack_id) FROM stall_samples WHERE stall_id = ? AND stack_id < ?",
            LS_INT(stall), LS_INT(stack));
        if (!stack)
            return;
        load_list(store, stack, &list);
        if (!replace_tail(&list, &before, &after))
            continue;
        int64_t better = intern_list(store, &list);
        if (better == stack)
            continue;
        LS_RUN(store,
               "INSERT INTO stall_samples SELECT stall_id, ?3, phase, queue, state, syscall, count,"
               " weight_ns, first_ns, job, sign, request, target FROM stall_samples"
               " WHERE stall_id = ?1 AND stack_id = ?2" ADD_TO_STALL_SAMPLES,
               LS_INT(stall), LS_INT(stack), LS_INT(better));
        LS_RUN(store, "DELETE FROM stall_samples WHERE stall_id = ? AND stack_id = ?",
               LS_INT(stall), LS_INT(stack));
    }
}
