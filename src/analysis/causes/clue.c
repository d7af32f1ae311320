#include "analysis/causes/clue.h"

#include <fnmatch.h>
#include <string.h>

#define EACH_SURVEYED(sample, survey)                                                              \
    LS_EACH_EVIDENCE(sample, (survey)->judged) if ((sample)->chosen)

/* Under a line that calls JSON.parse, only some samples have native frames: the others end at the
 * line. So those that have them speak for the rest. But a line of plain JavaScript also has the odd
 * native sample, in an allocation or a look at the clock, which says nothing about its other ones.
 * Calls that do fill a line are seen in upwards of an eighth of its samples, so it takes a tenth.
 */
#define REPRESENTATIVE 0.1

static bool matches(const char *pattern, const char *text) {
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* The index of the innermost frame with at least this role, or `in_loop`. */
static size_t innermost_with(const struct ls_trace *trace, enum ls_role role) {
    size_t index = 0;
    while (index < trace->in_loop && trace->sites[index]->role < role)
        index++;
    return index;
}

static const struct ls_site *leaf_of(const struct ls_trace *trace) {
    for (size_t i = 0; i < trace->in_loop; i++) {
        if (trace->sites[i]->frame.kind == LS_FRAME_JS)
            return trace->sites[i];
    }
    return NULL;
}

/* Code that V8 generated, such as a regular expression's, has no name. */
static bool has_native_frames(const struct ls_trace *trace) {
    for (size_t i = 0; i < trace->in_loop && trace->sites[i]->frame.kind == LS_FRAME_NATIVE; i++) {
        if (*trace->sites[i]->frame.function)
            return true;
    }
    return false;
}

/* An anonymous function is taken for the line that it is written on, as the culprit is. */
static bool is_same_line(const struct ls_site *a, const struct ls_site *b) {
    return a && b && a->frame.line == b->frame.line && strcmp(a->frame.file, b->frame.file) == 0 &&
           (a->function == b->function || !*a->frame.function || !*b->frame.function);
}

struct ls_survey ls_survey_of(const struct ls_judged *judged) {
    struct ls_survey survey = {.judged = judged};
    struct ls_vote vote = {0};
    EACH_SURVEYED(sample, &survey) {
        const struct ls_site *leaf = leaf_of(sample->trace);
        survey.total_ns += sample->weight_ns;
        if (leaf)
            ls_vote_cast(&vote, sample,
                         vote.leader && is_same_line(leaf, leaf_of(vote.leader->trace)));
    }
    survey.leaf = vote.leader ? leaf_of(vote.leader->trace) : NULL;
    EACH_SURVEYED(sample, &survey) {
        if (!is_same_line(leaf_of(sample->trace), survey.leaf))
            continue;
        survey.leaf_ns += sample->weight_ns;
        survey.leaf_native_ns += has_native_frames(sample->trace) ? sample->weight_ns : 0;
    }
    return survey;
}

static bool is_frame_of(const struct ls_clue *clue, const struct ls_site *site) {
    const struct ls_frame *frame = &site->frame;
    bool runtimes = site->role == LS_ROLE_RUNTIME;
    if (runtimes && frame->kind == LS_FRAME_NATIVE)
        return clue->symbol && matches(clue->symbol, frame->function);
    const char *owner = runtimes ? clue->script : clue->package;
    return owner && site->role != LS_ROLE_APPLICATION &&
           matches(owner, runtimes ? frame->file : site->package) &&
           (!clue->function || matches(clue->function, frame->function));
}

/* When zlib calls back into a package, or a package into the application, the outer one is on the
 * stack but is not doing the work. So a frame counts only if no such code is under it. */
static bool has_frame(const struct ls_clue *clue, const struct ls_trace *trace) {
    if (!clue->script && !clue->package && !clue->symbol)
        return true;
    enum ls_role under = LS_ROLE_RUNTIME;
    for (size_t i = 0; i < trace->in_loop && (clue->around || under < LS_ROLE_APPLICATION); i++) {
        const struct ls_site *site = trace->sites[i];
        if ((clue->around || site->role >= under) && is_frame_of(clue, site))
            return true;
        under = LS_MAX(under, site->role);
    }
    return false;
}

static bool meets_conditions(const struct ls_clue *clue, const struct ls_evidence *sample) {
    return (!clue->syscall || matches(clue->syscall, sample->syscall)) &&
           (!clue->target || matches(clue->target, sample->target)) &&
           (!clue->has_shape || clue->has_shape(sample->trace));
}

static bool natives_are_representative(const struct ls_survey *survey) {
    return (double)survey->leaf_native_ns > (double)survey->leaf_ns * REPRESENTATIVE;
}

static double share_of(const struct ls_survey *survey, double weight_ns) {
    return survey->total_ns ? weight_ns / (double)survey->total_ns : 0;
}

double ls_clue_share(const struct ls_survey *survey, const struct ls_clue *clue) {
    double seen_ns = 0, leaf_native_ns = 0, leaf_unseen_ns = 0;
    EACH_SURVEYED(sample, survey) {
        if (!meets_conditions(clue, sample))
            continue;
        double weight_ns = (double)sample->weight_ns;
        bool seen = has_frame(clue, sample->trace), native = has_native_frames(sample->trace);
        seen_ns += seen ? weight_ns : 0;
        if (clue->symbol && is_same_line(leaf_of(sample->trace), survey->leaf)) {
            leaf_native_ns += seen && native ? weight_ns : 0;
            leaf_unseen_ns += !seen && !native ? weight_ns : 0;
        }
    }
    if (natives_are_representative(survey))
        seen_ns += leaf_unseen_ns * leaf_native_ns / (double)survey->leaf_native_ns;
    return share_of(survey, seen_ns);
}

double ls_clue_unseen_share(const struct ls_survey *survey, const struct ls_clue *clue,
                            bool may_sleep) {
    const struct ls_site *culprit = survey->judged->culprit.site;
    if (natives_are_representative(survey) && is_same_line(culprit, survey->leaf))
        return 0;
    double unseen_ns = 0;
    EACH_SURVEYED(sample, survey) {
        if (is_same_line(leaf_of(sample->trace), culprit) && !has_native_frames(sample->trace) &&
            (may_sleep || !*sample->syscall) && meets_conditions(clue, sample))
            unseen_ns += (double)sample->weight_ns;
    }
    return share_of(survey, unseen_ns);
}

/* The outermost, since the application knows nothing of those that it calls in turn. With no
 * application frame, though, that would be the framework that every job starts in. */
static const char *dependency_of(const struct ls_trace *trace) {
    size_t inner = innermost_with(trace, LS_ROLE_DEPENDENCY);
    size_t application = innermost_with(trace, LS_ROLE_APPLICATION);
    if (inner == application)
        return NULL;
    for (size_t i = application; application < trace->in_loop && i-- > inner;) {
        if (trace->sites[i]->role == LS_ROLE_DEPENDENCY)
            return trace->sites[i]->package;
    }
    return trace->sites[inner]->package;
}

static bool is_in(const struct ls_evidence *sample, const char *dependency) {
    const char *own = dependency_of(sample->trace);
    return own && strcmp(own, dependency) == 0;
}

const char *ls_survey_dependency(const struct ls_survey *survey) {
    struct ls_vote vote = {0};
    uint64_t any_ns = 0, leaders_ns = 0;
    EACH_SURVEYED(sample, survey) {
        if (!dependency_of(sample->trace))
            continue;
        any_ns += sample->weight_ns;
        ls_vote_cast(&vote, sample,
                     vote.leader && is_in(sample, dependency_of(vote.leader->trace)));
    }
    if (!vote.leader || any_ns <= survey->total_ns / 2)
        return NULL;
    const char *leader = dependency_of(vote.leader->trace);
    EACH_SURVEYED(sample, survey) {
        leaders_ns += is_in(sample, leader) ? sample->weight_ns : 0;
    }
    return leaders_ns > survey->total_ns / 2 ? leader : "";
}
