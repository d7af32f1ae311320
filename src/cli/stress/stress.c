/* `loopscope stress`: from its options to a plan. */
#include "cli/stress/stress.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "cli/options/suggest.h"
#include "core/duration.h"
#include "core/number.h"

enum {
    JOBS,
    WORK,
    CHAIN,
    RUNTIME,
    POLICY,
    YIELD_AFTER,
    MAX_PER_PHASE,
    SWEEP,
    LIMIT,
    INTO,
    AFTER,
    EVERY,
    TIMES,
    DURATION,
};

#define MOST_SCHEDULE_NS (24 * 3600 * LS_SECOND)

/* By default a program gets this long from one storm to the next, and at least a storm's length of
 * calm, to work off its backlog. */
#define USUAL_EVERY_NS (3 * LS_SECOND)

enum {
    /* Very many jobs are meant to be short ones: without --work they are shortened, so that the
     * storm lasts at most this many of the usual. */
    MOST_USUAL_STORMS = 10,
    /* A storm this many times the limit that breaks nothing shows that the loop yields. */
    LIMITS_IN_A_SWEEP = 16,
    /* However long each is, jobs must well outnumber the pool's 4 threads for any to wait. */
    LEAST_POOL_JOBS = 16,
};

static const struct ls_option options[] = {
    [JOBS] = {"jobs", "How many jobs (default: about half a second's worth)", LS_OPTION_NUMBER,
              .value_name = "N", .least = 1},
    [WORK] = {"work", "How long each job takes", LS_OPTION_DURATION, .value_name = "D",
              .most = LS_STORM_MOST_NS},
    [CHAIN] = {"chain", "Let each job queue the next, instead of queueing all at once",
               .type = LS_OPTION_FLAG},
    [RUNTIME] = {"runtime", "builtin, or node for the one in PATH", LS_OPTION_TEXT,
                 .value_name = "R", .fallback = "builtin"},
    [POLICY] = {"policy",
                "The built-in loop's order: node, node-legacy, browser, or all to compare",
                LS_OPTION_TEXT, .value_name = "P", .fallback = "node"},
    [YIELD_AFTER] = {"yield-after",
                     "Turn on its starvation guard: a time (5ms) or a count (100jobs)",
                     LS_OPTION_TEXT, .value_name = "D"},
    [MAX_PER_PHASE] = {"max-per-phase", "Cap the callbacks that it runs in one phase",
                       LS_OPTION_NUMBER, .value_name = "N", .least = 1, .most = UINT32_MAX},
    [SWEEP] = {"sweep", "Raise the load, up to --jobs, until the limit breaks",
               .type = LS_OPTION_FLAG},
    [LIMIT] = {"limit", "A sweep's limit on the victims' p99", LS_OPTION_DURATION,
               .value_name = "D", .fallback = "50ms", .least = LS_MS, .most = 5 * LS_SECOND},
    [INTO] = {"into", "Inject the storms into the Node program CMD", .type = LS_OPTION_FLAG},
    [AFTER] = {"after", "The time of the first storm", LS_OPTION_DURATION, .value_name = "D",
               .fallback = "1s", .most = MOST_SCHEDULE_NS},
    [EVERY] = {"every", "The time between storms (default: 3s, or twice a storm)",
               LS_OPTION_DURATION, .value_name = "D", .least = 10 * LS_MS,
               .most = MOST_SCHEDULE_NS},
    [TIMES] = {"times", "How many storms", LS_OPTION_NUMBER, .value_name = "N", .fallback = "3",
               .least = 1, .most = 10000},
    [DURATION] = {"duration", "End CMD after this long (default: when its schedule is over)",
                  LS_OPTION_DURATION, .value_name = "D", .least = LS_MS, .most = MOST_SCHEDULE_NS},
};

/* Returns the index of `word` among `names`, or -1 after saying what it could be. */
static int choose(const char *what, const char *word, const char *const *names, size_t count) {
    struct ls_suggestion suggestion = {.typed = word};
    struct ls_phrase list = {""};
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(word, names[i]) == 0)
            return (int)i;
        ls_suggest(&suggestion, names[i]);
        ls_phrase_add(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", names[i]);
    }
    if (suggestion.best)
        ls_complain("unknown %s '%s'; did you mean %s?", what, word, suggestion.best);
    else
        ls_complain("unknown %s '%s'; use %s", what, word, list.text);
    return -1;
}

static int choose_storm(const char *word) {
    const char *names[LS_STORM_COUNT];
    for (size_t i = 0; i < LS_STORM_COUNT; i++)
        names[i] = ls_storms[i].name;
    return choose("kind of stress", word, names, LS_STORM_COUNT);
}

/* LS_POLICY_COUNT stands for all of them. */
static int choose_policy(const char *word) {
    const char *names[LS_POLICY_COUNT + 1] = {[LS_POLICY_COUNT] = "all"};
    memcpy(names, ls_policy_names, sizeof(ls_policy_names));
    return choose("policy", word, names, LS_COUNTOF(names));
}

static int read_guard(const char *text, struct ls_stress_plan *plan, struct ls_error *err) {
    const char *unit = strcasestr(text, "job");
    struct ls_error reason;
    int rc;
    if (unit && (strcasecmp(unit, "job") == 0 || strcasecmp(unit, "jobs") == 0)) {
        char count[64];
        snprintf(count, sizeof(count), "%.*s", (int)(unit - text), text);
        rc = ls_number_parse(count, &plan->yield_after_jobs, &reason);
    } else if (ls_number_parse(text, &(uint64_t){0}, NULL) == 0 && strcmp(text, "0") != 0) {
        rc = ls_fail(&reason, -EINVAL, "'%s' needs a unit: %sms, or %sjobs", text, text, text);
    } else {
        rc = ls_duration_parse(text, &plan->yield_after_ns, &reason);
    }
    return rc < 0 ? ls_fail(err, rc, "--yield-after: %s", reason.message) : 0;
}

/* Refuses the options from `first` to `last`, since they would have no effect. */
static int refuse_given(const struct ls_args *args, int first, int last, const char *reason) {
    for (int option = first; option <= last; option++) {
        if (args->values[option].given)
            return ls_usage_error(args, "--%s %s", options[option].name, reason);
    }
    return 0;
}

static bool combination_is_valid(const struct ls_args *args, bool on_node) {
    bool into = args->values[INTO].given;
    if (into && args->operand_count < 2)
        return !ls_usage_error(args, "--into needs a program: --into -- node server.js");
    if (!into && args->operand_count > 1)
        return !ls_usage_error(args, "unexpected argument '%s'; a program needs --into",
                               args->operands[1]);
    if (into && !on_node && refuse_given(args, RUNTIME, RUNTIME, "is always node with --into"))
        return false;
    if ((on_node || into) &&
        refuse_given(args, POLICY, MAX_PER_PHASE, "sets up the built-in loop, not Node"))
        return false;
    if (into)
        return !refuse_given(args, SWEEP, LIMIT, "cannot be used with --into");
    return !refuse_given(args, AFTER, DURATION, "needs --into") &&
           (args->values[SWEEP].given || !refuse_given(args, LIMIT, LIMIT, "needs --sweep"));
}

static void choose_load(const struct ls_value *values, struct ls_stress_plan *plan) {
    bool blocking = plan->storm == LS_STORM_BLOCKING;
    struct ls_load usual = ls_storms[plan->storm].load;
    plan->load.jobs = values[JOBS].given ? values[JOBS].number : usual.jobs;
    plan->load.work_ns = values[WORK].given ? values[WORK].number : usual.work_ns;

    if (!values[WORK].given && !blocking)
        plan->load.work_ns =
            LS_MIN(usual.work_ns, MOST_USUAL_STORMS * usual.jobs * usual.work_ns / plan->load.jobs);

    if (plan->limit_ns && !values[blocking ? WORK : JOBS].given) {
        plan->load = ls_stress_load_for(plan, LIMITS_IN_A_SWEEP * plan->limit_ns);
    } else if (!values[JOBS].given && !blocking) {
        /* However long each job is, the storm lasts as long as the usual one. */
        plan->load = ls_stress_load_for(plan, usual.jobs * usual.work_ns);
        if (plan->storm == LS_STORM_THREADPOOL)
            plan->load.jobs = LS_MAX(plan->load.jobs, LEAST_POOL_JOBS);
    }
}

static int inject(const struct ls_args *args, const struct ls_stress_plan *plan) {
    const struct ls_value *values = args->values;
    uint64_t storm_ns = ls_stress_storm_ns(plan, plan->load);
    struct ls_storm_schedule schedule = {
        .after_ns = values[AFTER].number,
        .every_ns =
            values[EVERY].given ? values[EVERY].number : LS_MAX(USUAL_EVERY_NS, 2 * storm_ns),
        .times = values[TIMES].number,
    };
    if (schedule.every_ns < storm_ns)
        return ls_usage_error(args, "--every is shorter than a storm, which takes %s",
                              ls_format_ns((double)storm_ns).text);
    uint64_t length_ns = schedule.after_ns + schedule.times * schedule.every_ns;
    if (length_ns > MOST_SCHEDULE_NS)
        return ls_usage_error(args, "the schedule would last over a day; lower --times or --every");
    schedule.duration_ns = values[DURATION].given ? values[DURATION].number : length_ns;
    return ls_stress_into(args, plan, schedule, args->operands + 1);
}

static int run_stress(const struct ls_args *args) {
    const struct ls_value *values = args->values;
    if (strcmp(args->operands[0], LS_STRESS_DRIVER_OPERAND) == 0 && args->operand_count == 2)
        return ls_stress_be_driver(args->operands[1]);

    static const char *const runtimes[] = {"builtin", "node"};
    int storm = choose_storm(args->operands[0]);
    int policy = storm < 0 ? -1 : choose_policy(values[POLICY].text);
    int on_node = policy < 0 ? -1 : choose("runtime", values[RUNTIME].text, runtimes, 2);
    if (on_node < 0 || !combination_is_valid(args, on_node))
        return LS_EXIT_USAGE;

    struct ls_stress_plan plan = {
        .storm = storm,
        .chain = values[CHAIN].given || storm == LS_STORM_BLOCKING,
        .limit_ns = values[SWEEP].given ? values[LIMIT].number : 0,
        .on_node = on_node || values[INTO].given,
        .policy = policy % LS_POLICY_COUNT,
        .max_per_phase = (uint32_t)values[MAX_PER_PHASE].number,
    };
    choose_load(values, &plan);
    struct ls_error err;
    int rc = values[YIELD_AFTER].given ? read_guard(values[YIELD_AFTER].text, &plan, &err) : 0;
    if (rc < 0 || (rc = ls_stress_check(&plan, &err)) < 0)
        return ls_command_fail(rc, &err);
    if (values[INTO].given)
        return inject(args, &plan);
    return ls_stress_measure(args, &plan, policy == LS_POLICY_COUNT);
}

const struct ls_command ls_cmd_stress = {
    .name = "stress",
    .summary = "Provoke starvation and measure its victims",
    .operands = "KIND [--into -- CMD...]",
    .description =
        "KIND is microtask, tick, mixed, timers, immediate, blocking or threadpool. The storm "
        "queues --jobs of --work each, while a 1 ms timer and a loopback echo client measure how "
        "long they wait. It is recorded as a run.\n"
        "With --into, the storms hit your own Node program on a schedule instead, so that you can "
        "see whether its timeouts, health checks and alerts hold.",
    .example = "loopscope stress microtask\n"
               "loopscope stress microtask --yield-after 5ms\n"
               "loopscope stress timers --runtime node --sweep --limit 100ms\n"
               "loopscope stress blocking --work 2s --jobs 1 --into -- node server.js",
    .takes = LS_TAKES_JSON,
    .least_operands = 1,
    .most_operands = INT_MAX,
    LS_OPTIONS(options),
    .run = run_stress,
};
