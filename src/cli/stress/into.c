/* `stress --into`: recording the user's program while the probe loads stress-inject.cjs into it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/stress/stress.h"
#include "core/clock.h"
#include "launch/files.h"
#include "launch/program.h"
#include "render/json/stress.h"
#include "render/text/stress.h"
#include "session/record.h"

/* Each storm adds one byte to the log. Once the log is gone, no more storms start. */
struct injection {
    char log[PATH_MAX];
    char *environment[3];
};

static int prepare(struct injection *injection, const struct ls_stress_plan *plan,
                   struct ls_storm_schedule schedule, struct ls_error *err) {
    char script[PATH_MAX], draft[PATH_MAX];
    int rc = ls_stress_find_script("stress-inject.cjs", script, err);
    if (rc < 0)
        return rc;
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder == '/' ? folder : "/tmp";
    int fd = ls_path_format(draft, "%s/loopscope-storms-XXXXXX", folder) ? mkstemp(draft) : -1;
    if (fd < 0)
        return ls_fail(err, -EIO, "cannot write to %s: %s", folder, strerror(errno));
    close(fd);
    memcpy(injection->log, draft, sizeof(draft));

    json_t *settings = json_pack(
        "{ss sb sI sI sf sf sI ss}", "kind", ls_storms[plan->storm].name, "chain", plan->chain,
        "jobs", (json_int_t)plan->load.jobs, "workNs", (json_int_t)plan->load.work_ns, "firstMs",
        (double)(ls_monotonic_ns() + schedule.after_ns) / LS_MS, "everyMs",
        (double)schedule.every_ns / LS_MS, "times", (json_int_t)schedule.times, "log", draft);
    char *text = json_dumps(settings, JSON_COMPACT), **environment = injection->environment;
    if (!text || asprintf(&environment[0], "LOOPSCOPE_STRESS=%s", text) < 0 ||
        asprintf(&environment[1], "LOOPSCOPE_STRESS_SCRIPT=%s", script) < 0)
        rc = ls_fail(err, -ENOMEM, "cannot pass the schedule on to the program");
    free(text);
    json_decref(settings);
    return rc;
}

/* Returns the number of storms that started. */
static uint64_t finish(struct injection *injection) {
    struct stat status = {0};
    if (*injection->log && stat(injection->log, &status) == 0)
        unlink(injection->log);
    for (size_t i = 0; i < LS_COUNTOF(injection->environment); i++)
        free(injection->environment[i]);
    return (uint64_t)status.st_size;
}

static void announce(const struct ls_stress_plan *plan, struct ls_storm_schedule schedule) {
    struct ls_phrase when = {""};
    if (schedule.times > 1)
        ls_phrase_add(&when, ", then every %s", ls_format_ns((double)schedule.every_ns).text);
    ls_complain("%s %s storm%s (%s) after %s%s; the program is ended after %s",
                ls_format_count(schedule.times).text, ls_storms[plan->storm].name,
                ls_plural(schedule.times), ls_text_load(plan->load).text,
                ls_format_ns((double)schedule.after_ns).text, when.text,
                ls_format_ns((double)schedule.duration_ns).text);
}

/* Returns the exit status. */
static int show(const struct ls_args *args, const struct ls_stress_plan *plan, uint64_t storms,
                const struct ls_outcome *outcome) {
    if (storms == 0)
        ls_complain("no storm ran: no Node process (18 or later, and without --permission) "
                    "was running at a storm's time");
    else if (!args->json)
        ls_complain("%s storm%s ran", ls_format_count(storms).text, ls_plural(storms));
    if (!args->json)
        return 0;

    const struct ls_selector selector = {.run = outcome->run};
    struct ls_report report;
    struct ls_error err;
    int rc = LS_WITH_STORE(args, &err, ls_report_read(store, &selector, &report, &err));
    if (rc < 0)
        return ls_command_fail(rc, &err);
    const struct ls_injection result = {storms, outcome->status, outcome->timed_out};
    int status = ls_print_json(ls_json_injection(plan, &result, &report));
    ls_scope_free(&report.scope);
    return status;
}

int ls_stress_into(const struct ls_args *args, const struct ls_stress_plan *plan,
                   struct ls_storm_schedule schedule, char *const *program) {
    struct injection injection = {0};
    struct ls_outcome outcome = {0};
    struct ls_error err;
    struct ls_phrase label = {""};
    ls_phrase_add(&label, "stress %s into %s", ls_storms[plan->storm].name,
                  ls_program_name(program).text);
    const struct ls_recording recording = {
        .db = args->db,
        .argv = program,
        .environment = injection.environment,
        .kind = "stress",
        .label = label.text,
        .duration_ns = schedule.duration_ns,
        .quiet = args->json,
    };

    int rc = prepare(&injection, plan, schedule, &err);
    if (rc == 0 && !args->json)
        announce(plan, schedule);
    if (rc == 0)
        rc = ls_record_command(&recording, &outcome, &err);
    uint64_t storms = finish(&injection);
    int status = rc < 0 ? ls_command_fail(rc, &err) : show(args, plan, storms, &outcome);
    /* A program that was never stormed has passed no test. */
    if (!status && !storms)
        status = LS_EXIT_FAILURE;
    return outcome.status > LS_EXIT_FAILURE || !status ? ls_outcome_pass_on(&outcome) : status;
}
