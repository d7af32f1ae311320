/* Recording a stress: this program runs itself again as the driver, under the probes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/stress/stress.h"
#include "core/number.h"
#include "launch/files.h"
#include "launch/probes.h"
#include "render/json/stress.h"
#include "render/text/report.h"
#include "render/text/stress.h"
#include "session/record.h"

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

struct results {
    size_t count;
    struct ls_stress stresses[LS_POLICY_COUNT];
    struct ls_report reports[LS_POLICY_COUNT];
};

/* Runs the driver on `stress`, which is mapped from `fd`, and adds to `results`. */
static int record(const struct ls_args *args, int fd, struct ls_stress *stress,
                  struct results *results, struct ls_outcome *outcome, struct ls_error *err) {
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
    const struct ls_selector selector = {.run = outcome->run};
    struct ls_report *report = &results->reports[results->count];
    rc = LS_WITH_STORE(args, err, ls_report_read(store, &selector, report, err));
    if (rc == 0)
        results->stresses[results->count++] = *stress;
    return rc;
}

static int record_all(const struct ls_args *args, const struct ls_stress_plan *plan, size_t count,
                      struct results *results, struct ls_outcome *outcome, struct ls_error *err) {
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
            rc = record(args, fd, stress, results, outcome, err);
    }
    if (stress)
        munmap(stress, sizeof(*stress));
    if (fd >= 0)
        close(fd);
    return rc;
}

static int show(const struct ls_args *args, const struct results *results) {
    if (args->json)
        return ls_print_json(ls_json_stress(results->stresses, results->reports, results->count));
    struct ls_terminal out = ls_terminal_of(stdout);
    ls_text_stress(&out, results->stresses, results->reports, results->count);
    if (results->count == 1 && !results->stresses->plan.limit_ns) {
        ls_print(&out, LS_PLAIN, "\n");
        ls_text_report(&out, results->reports, args->db);
    }
    return 0;
}

int ls_stress_measure(const struct ls_args *args, const struct ls_stress_plan *plan,
                      bool all_policies) {
    struct results results = {0};
    struct ls_outcome outcome = {0};
    struct ls_error err;
    int rc = record_all(args, plan, all_policies ? LS_POLICY_COUNT : 1, &results, &outcome, &err);
    int status = rc < 0 ? ls_command_fail(rc, &err) : show(args, &results);
    for (size_t i = 0; i < results.count; i++)
        ls_scope_free(&results.reports[i].scope);
    return rc < 0 && outcome.signal ? ls_outcome_pass_on(&outcome) : status;
}
