/* Recording a stress: this program runs itself again as the driver, under the probes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/stress/stress.h"
#include "core/number.h"
#include "launch/files.h"
#include "launch/probes.h"
#include "session/record.h"
#include "store/store.h"

static struct ls_stress *map_stress(int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_size != sizeof(struct ls_stress))
        return NULL;
    void *memory = mmap(NULL, sizeof(struct ls_stress), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

int ls_stress_be_driver(const char *descriptor) {
    uint64_t fd;
    struct ls_stress *stress = NULL;
    if (ls_number_parse(descriptor, &fd, NULL) < 0 || !(stress = map_stress((int)fd))) {
        ls_complain("'" LS_STRESS_DRIVER_OPERAND "' is not a kind of stress");
        return LS_EXIT_USAGE;
    }
    close((int)fd);
    ls_stress_drive(stress);
    return stress->finished ? 0 : LS_EXIT_FAILURE;
}

int ls_stress_find_script(const char *name, char path[PATH_MAX], struct ls_error *err) {
    char directory[PATH_MAX];
    int rc = ls_probes_find(directory, err);
    if (rc == 0 && (!ls_path_format(path, "%s/%s", directory, name) || access(path, R_OK) < 0))
        return ls_fail(err, -ENOENT, "cannot read %s: %s", path, strerror(errno));
    return rc;
}

int ls_stress_add_findings(const struct ls_args *args, int64_t run, json_t *object,
                           struct ls_error *err) {
    json_t *report;
    int rc =
        ls_read_document(args, &(struct ls_selector){.run = run}, ls_query_report, &report, err);
    if (rc < 0)
        return rc;
    json_object_set_new(object, "run", json_integer(run));
    json_object_set(object, "findings", json_object_get(report, "findings"));
    json_decref(report);
    return 0;
}

/* Runs the driver on `stress`, which is mapped from `fd`, and appends the result to `runs`. */
static int record(const struct ls_args *args, int fd, struct ls_stress *stress, json_t *runs,
                  struct ls_outcome *outcome, struct ls_error *err) {
    const struct ls_stress_plan *plan = &stress->plan;
    char self[PATH_MAX], descriptor[16], label[64];
    if (!realpath("/proc/self/exe", self))
        return ls_fail(err, -errno, "cannot find this program: %s", strerror(errno));
    snprintf(descriptor, sizeof(descriptor), "%d", fd);
    snprintf(label, sizeof(label), "stress %s (%s%s)", ls_storms[plan->storm].name,
             plan->on_node ? "Node" : "policy ",
             plan->on_node ? "" : ls_policy_names[plan->policy]);

    const struct ls_recording recording = {
        .db = args->db,
        .argv = (char *[]){self, "stress", LS_STRESS_DRIVER_OPERAND, descriptor, NULL},
        .kind = "stress",
        .label = label,
        .service = "stress",
        .quiet = true,
    };
    int rc = ls_record_command(&recording, outcome, err);
    if (rc < 0)
        return rc;
    if (!stress->finished)
        return ls_fail(err, -EIO, "%s",
                       *stress->error.message ? stress->error.message
                                              : "the stress was interrupted");
    json_t *run = ls_stress_run_json(stress);
    if (json_array_append_new(runs, run) < 0)
        return ls_fail(err, -ENOMEM, "out of memory");
    return ls_stress_add_findings(args, outcome->run, run, err);
}

static int record_all(const struct ls_args *args, const struct ls_stress_plan *plan, size_t count,
                      json_t *runs, struct ls_outcome *outcome, struct ls_error *err) {
    struct ls_stress *stress = NULL;
    int fd = memfd_create("loopscope-stress", 0), rc = 0;
    if (fd < 0 || ftruncate(fd, sizeof(*stress)) < 0 || !(stress = map_stress(fd)))
        rc = ls_fail(err, -EIO, "cannot share memory with the workload: %s", strerror(errno));

    for (size_t i = 0; stress && i < count && rc == 0; i++) {
        *stress = (struct ls_stress){.plan = *plan};
        stress->plan.policy += i;
        stress->show_progress = plan->limit_ns && isatty(STDERR_FILENO);
        if (plan->on_node)
            rc = ls_stress_find_script("stress-workload.cjs", stress->plan.script, err);
        if (rc == 0)
            rc = record(args, fd, stress, runs, outcome, err);
    }
    if (stress)
        munmap(stress, sizeof(*stress));
    if (fd >= 0)
        close(fd);
    return rc;
}

static int print_report(const struct ls_args *args, int64_t run, struct ls_error *err) {
    struct ls_store *store;
    int rc = ls_store_open(args->db, LS_STORE_READ, &store, err);
    if (rc < 0)
        return rc;
    putchar('\n');
    rc = ls_print_report(store, run, stdout, err);
    ls_store_close(store);
    return rc;
}

int ls_stress_measure(const struct ls_args *args, const struct ls_stress_plan *plan,
                      bool all_policies) {
    struct ls_outcome outcome = {0};
    struct ls_error err;
    json_t *document = ls_stress_plan_json(plan), *runs = json_array();
    int rc = json_object_set_new(document, "runs", runs) < 0
                 ? ls_fail(&err, -ENOMEM, "out of memory")
                 : record_all(args, plan, all_policies ? LS_POLICY_COUNT : 1, runs, &outcome, &err);
    if (rc < 0) {
        json_decref(document);
        int status = ls_command_fail(rc, &err);
        return outcome.signal ? ls_outcome_pass_on(&outcome) : status;
    }
    ls_show_document(args, document, ls_stress_render);
    if (!args->json && !all_policies && !plan->limit_ns)
        rc = print_report(args, outcome.run, &err);
    return rc < 0 ? ls_command_fail(rc, &err) : 0;
}
