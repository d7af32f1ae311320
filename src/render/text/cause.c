#include "render/text/cause.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "analysis/amount.h"
#include "core/script-role.h"

enum {
    /* No person writes a line this long. It is minified, and its number alone says little. */
    MINIFIED_COLUMN = 200,
    NAME_COLUMNS = 48,
    ROUTE_COLUMNS = 64,
    ALERT_COLUMNS = 200,
    SHOWN_POOL_JOBS = 4,
    SHOWN_PORTIONS = 3,
    SHOWN_ROUTES = 4,
};

static const char *shorten(const char *path) {
    for (const char *inner; (inner = strstr(path, "/node_modules/"));)
        path = inner + 1;
    char here[PATH_MAX];
    size_t length = *path == '/' && getcwd(here, sizeof(here)) ? strlen(here) : 0;
    bool below = length > 1 && strncmp(path, here, length) == 0 && path[length] == '/';
    return below ? path + length + 1 : path;
}

static struct ls_phrase place_in(const char *file, const struct ls_frame *frame) {
    struct ls_phrase place = {""};
    ls_phrase_add(&place, "%s", *file ? file : basename(frame->module));
    if (*file && frame->line)
        ls_phrase_add(&place, ":%u", frame->line);
    if (*file && frame->column > MINIFIED_COLUMN)
        ls_phrase_add(&place, ":%u", frame->column);
    return place;
}

struct ls_phrase ls_text_place(const struct ls_site *site) {
    /* Where libc or Node was compiled from helps nobody. */
    bool foreign = site->role == LS_ROLE_RUNTIME && *site->frame.module;
    struct ls_phrase place = {""};
    if (*site->package)
        ls_phrase_add(&place, "%s (%s)", site->package,
                      place_in(basename(site->frame.file), &site->frame).text);
    else if (ls_script_is_wasm(site->frame.file))
        ls_phrase_add(&place, "WebAssembly");
    else
        place = place_in(foreign ? "" : shorten(site->frame.file), &site->frame);
    return place;
}

struct ls_phrase ls_text_route(const struct ls_route *route) {
    struct ls_phrase name = {""};
    ls_phrase_add(&name, "%s", ls_clip(route->name, ROUTE_COLUMNS, LS_KEEP_START).text);
    return name;
}

struct ls_phrase ls_text_brief_culprit(const struct ls_cause *cause) {
    struct ls_named_site culprit = ls_cause_culprit(cause);
    struct ls_phrase brief = {""};
    if (!culprit.site)
        return brief;
    if (cause->caller && strcmp(culprit.name, LS_ANONYMOUS) == 0)
        ls_phrase_add(&brief, "%s > ", cause->caller);
    const struct ls_frame *frame = &culprit.site->frame;
    const char *package = culprit.site->package;
    ls_phrase_add(&brief, "%s %s", culprit.name,
                  *package ? package : place_in(basename(frame->file), frame).text);
    return brief;
}

struct ls_phrase ls_text_length(const struct ls_cause *cause) {
    struct ls_phrase length = {""};
    ls_phrase_add(&length, "%s%s", cause->class.ended ? "" : ">",
                  ls_show_ns((double)cause->class.length_ns).text);
    return length;
}

static void print_frame(struct ls_terminal *out, const char *name, const char *place,
                        bool culprit) {
    ls_print(out, culprit ? LS_BOLD : LS_DIM, "%s",
             ls_clip(name, NAME_COLUMNS, LS_KEEP_START).text);
    unsigned room = (unsigned)ls_minus(LS_COLUMNS, out->column + 2);
    if (*place)
        ls_print(out, culprit ? LS_ACCENT : LS_DIM, "  %s", ls_clip(place, room, LS_KEEP_END).text);
}

void ls_text_source(struct ls_terminal *out, uint32_t number, const char *text, unsigned indent) {
    ls_print(out, LS_DIM, "%*s%u | ", (int)indent, "", number);
    ls_print(out, LS_PLAIN, "%s\n", ls_clip(text, LS_COLUMNS - out->column, LS_KEEP_START).text);
}

/* Returns whether the evidence had room beside it. */
static bool print_culprit(struct ls_terminal *out, const struct ls_diagnosis *diagnosis,
                          unsigned indent) {
    struct ls_named_site culprit = ls_cause_culprit(&diagnosis->cause);
    const char *evidence = diagnosis->evidence;
    ls_pad(out, indent);
    if (culprit.site)
        print_frame(out, culprit.name, ls_text_place(culprit.site).text, true);
    else
        ls_print(out, LS_PLAIN, "(%s)", diagnosis->no_culprit);
    bool fits = out->column + 3 + ls_text_width(evidence) <= LS_COLUMNS;
    ls_print(out, LS_DIM, "%s%s\n", fits && *evidence ? "   " : "", fits ? evidence : "");
    if (culprit.site && *diagnosis->source) {
        ls_text_source(out, culprit.site->frame.line, diagnosis->source, indent + 2);
    } else if (culprit.site && *diagnosis->no_source) {
        ls_print(out, LS_DIM, "%*s(line not shown: %s)\n", (int)indent + 2, "",
                 diagnosis->no_source);
    }
    return fits;
}

/* A frame in the culprit's own file is shown without the directory. */
static void print_related(struct ls_terminal *out, const struct ls_diagnosis *diagnosis,
                          unsigned links, unsigned indent) {
    const struct ls_culprit *culprit = &diagnosis->cause.culprit;
    for (enum ls_link link = 0; link < LS_LINK_COUNT; link++) {
        if (diagnosis->related.frames[link] == LS_NO_FRAME || !(links >> link & 1))
            continue;
        struct ls_named_site related = ls_trace_at(culprit->trace, diagnosis->related.frames[link]);
        const struct ls_frame *frame = &related.site->frame;
        bool beside =
            culprit->site && *frame->file && strcmp(culprit->site->frame.file, frame->file) == 0;
        struct ls_phrase place =
            beside ? place_in(basename(frame->file), frame) : ls_text_place(related.site);
        bool guessed = link == LS_LINK_AWAITING && culprit->site &&
                       culprit->site->frame.kind == LS_FRAME_LIKELY_AWAITER;
        ls_print(out, LS_DIM, "%*s%s%s ", (int)indent, "", guessed ? "probably " : "",
                 ls_link_name(link));
        print_frame(out, related.name, place.text, false);
        ls_print(out, LS_PLAIN, "\n");
    }
}

static void print_pool_jobs(struct ls_terminal *out, const struct ls_diagnosis *diagnosis,
                            unsigned indent) {
    struct ls_phrase list = {""};
    for (size_t i = 0; i < LS_MIN(diagnosis->pool_job_count, SHOWN_POOL_JOBS); i++) {
        const struct ls_pool_share *job = &diagnosis->pool_jobs[i];
        ls_phrase_add(&list, "%s%s (%s)", i ? ", " : "", job->name, ls_show_share(job->share).text);
    }
    if (*list.text)
        ls_paragraph(out, LS_BOLD, indent, "Filled by %s", list.text);
}

/* What has less than this part of a finding is not where to start. */
#define SLIGHT_SHARE 0.1

/* Empty unless it has at least `least` portions that matter. */
static struct ls_phrase list_of(const struct ls_finding *finding, enum ls_aspect aspect,
                                size_t least) {
    const struct ls_portions *portions = &finding->breakdown->aspects[aspect];
    struct ls_phrase list = {""};
    size_t count = 0;
    for (; count < LS_MIN(portions->count, SHOWN_PORTIONS); count++) {
        struct ls_named_site named = portions->all[count].frame;
        const struct ls_site *site = named.site;
        double share = (double)portions->all[count].total_ns / (double)finding->toll.total_ns;
        if (share < SLIGHT_SHARE)
            break;
        ls_phrase_add(&list, "%s", count ? ", " : "");
        if (aspect == LS_ASPECT_LINES)
            ls_phrase_add(&list, "%u", site->frame.line);
        else if (*site->package || site->role != LS_ROLE_RUNTIME)
            ls_phrase_add(&list, "%s (%s)", ls_clip(named.name, NAME_COLUMNS, LS_KEEP_START).text,
                          *site->package ? site->package
                                         : place_in(basename(site->frame.file), &site->frame).text);
        else
            ls_phrase_add(&list, "%s", ls_clip(named.name, NAME_COLUMNS, LS_KEEP_START).text);
        ls_phrase_add(&list, "%s%s", aspect == LS_ASPECT_LINES ? ": " : " ",
                      ls_show_share(share).text);
    }
    return count >= least ? list : (struct ls_phrase){""};
}

/* Whether the hottest script under the culprit is news: not the one that it is shown to be calling.
 */
static bool has_deeper_frame(const struct ls_finding *finding) {
    const struct ls_portions *inside = &finding->breakdown->aspects[LS_ASPECT_INSIDE];
    const struct ls_diagnosis *worst = finding->worst;
    const int *frames = worst->related.frames;
    int called = LS_MAX(frames[LS_LINK_CALLING], frames[LS_LINK_AWAITING]);
    if (!inside->count || inside->all[0].frame.site->frame.kind != LS_FRAME_JS)
        return false;
    const struct ls_function *hottest = inside->all[0].frame.site->function;
    if (finding->key.package)
        return hottest != worst->cause.culprit.site->function || inside->count > 1;
    return called != LS_NO_FRAME && worst->cause.culprit.trace->sites[called]->function != hottest;
}

/* One stack's caller or callee would mislead where the finding has several, so their lists take its
 * place. */
static void print_surroundings(struct ls_terminal *out, const struct ls_diagnosis *diagnosis,
                               const struct ls_finding *finding, unsigned indent) {
    enum {
        CALLED = 1 << LS_LINK_CALLING | 1 << LS_LINK_AWAITING,
        INWARD = CALLED | 1 << LS_LINK_IN | 1 << LS_LINK_INSIDE,
        CALLER = 1 << LS_LINK_CALLED_BY,
    };
    struct ls_phrase lines = {""}, inside = {""}, callers = {""};
    if (finding && diagnosis->cause.culprit.site) {
        lines = list_of(finding, LS_ASPECT_LINES, 2);
        inside = list_of(finding, LS_ASPECT_INSIDE, 1);
        callers = list_of(finding, LS_ASPECT_CALLERS, 2);
    }
    bool deeper = *inside.text && has_deeper_frame(finding);
    if (*lines.text)
        ls_paragraph(out, LS_DIM, indent, "at lines %s", lines.text);
    print_related(out, diagnosis, deeper ? CALLED : INWARD, indent);
    if (deeper)
        ls_paragraph(out, LS_DIM, indent, "inside %s", inside.text);
    if (*callers.text)
        ls_paragraph(out, LS_DIM, indent, "called by %s", callers.text);
    print_related(out, diagnosis, ~(unsigned)(*callers.text ? INWARD | CALLER : INWARD), indent);
}

/* A worker that one request has started may run jobs for others, so nothing here says "for". */
static void print_requests(struct ls_terminal *out, const struct ls_cause *cause,
                           const struct ls_finding *finding, unsigned indent) {
    struct ls_phrase list = {""};
    const struct ls_route_time *time = finding ? finding->routes.first : NULL;
    bool is_one = !finding || (time && !time->next && time->count == finding->toll.count);
    for (int i = 0; !is_one && time && i < SHOWN_ROUTES; i++, time = time->next) {
        ls_phrase_add(&list, "%s%s (", i ? ", " : "", ls_text_route(time->route).text);
        if (time->count > 1)
            ls_phrase_add(&list, "%s times, ", ls_show_count(time->count).text);
        ls_phrase_add(&list, "%s%s)", time->count == 1 ? "once, " : "", ls_show_ns(time->ns).text);
    }
    if (is_one && cause->route)
        list = ls_text_route(cause->route);
    if (*list.text)
        ls_paragraph(out, LS_PLAIN, indent, "in the context of %s%s", list.text,
                     !is_one && time ? " and others" : "");
    if (*cause->trace.trace_id)
        ls_paragraph(out, LS_DIM, indent, "%s %s",
                     finding && finding->toll.count > 1 ? "the longest is in trace" : "in trace",
                     cause->trace.trace_id);
}

/* `finding` may be NULL. */
static void print_diagnosis(struct ls_terminal *out, const struct ls_diagnosis *diagnosis,
                            const struct ls_finding *finding, unsigned indent) {
    if (diagnosis->cause.culprit.site || *diagnosis->no_culprit) {
        bool said = print_culprit(out, diagnosis, indent);
        print_surroundings(out, diagnosis, finding, indent + 2);
        if (!said && *diagnosis->evidence)
            ls_paragraph(out, LS_DIM, indent + 2, "%s", diagnosis->evidence);
    }
    print_requests(out, &diagnosis->cause, finding, indent + 2);
    print_pool_jobs(out, diagnosis, indent);
    ls_paragraph(out, LS_PLAIN, indent, "%s", diagnosis->explanation);
    struct ls_growth growth = finding ? finding->growth : (struct ls_growth){0};
    if (growth.to_ns)
        ls_paragraph(out, LS_WARNING, indent,
                     "It grows as the process ages: from %s at first to %s at last. Look for a "
                     "list, a cache or a set of listeners that is never emptied.",
                     ls_show_ns((double)growth.from_ns).text,
                     ls_show_ns((double)growth.to_ns).text);
    ls_paragraph(out, LS_PLAIN, indent, "%s", diagnosis->advice);
}

void ls_text_diagnosis(struct ls_terminal *out, const struct ls_diagnosis *diagnosis,
                       unsigned indent) {
    print_diagnosis(out, diagnosis, NULL, indent);
}

void ls_text_finding(struct ls_terminal *out, const struct ls_finding *finding, unsigned indent) {
    print_diagnosis(out, finding->worst, finding, indent);
}

void ls_text_alert(FILE *stream, const struct ls_cause *cause) {
    struct ls_phrase line = ls_cause_headline(cause);
    if (cause->culprit.site)
        ls_phrase_add(&line, ", in %s", ls_text_brief_culprit(cause).text);
    if (cause->route)
        ls_phrase_add(&line, " (%s)", ls_text_route(cause->route).text);
    /* One write, so that the line stays whole beside the program's own output. */
    fprintf(stream, "loopscope: %s [pid %u]\n",
            ls_clip(line.text, ALERT_COLUMNS, LS_KEEP_START).text, cause->loop->pid);
}
