#include "stress/driver.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/format.h"

struct driver {
    struct ls_stress *stress;
    struct ls_observer observer;
};

/* Two ends of a loopback connection. Nothing is left listening. */
static int connect_pair(int *client, int *server) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    if (listener < 0)
        return -errno;
    bool connected = bind(listener, (struct sockaddr *)&address, size) == 0 &&
                     listen(listener, 1) == 0 &&
                     getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
                     (*client = socket(AF_INET, SOCK_STREAM, 0)) >= 0 &&
                     connect(*client, (struct sockaddr *)&address, size) == 0 &&
                     (*server = accept(listener, NULL, NULL)) >= 0 &&
                     setsockopt(*client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0 &&
                     setsockopt(*server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0;
    int rc = connected ? 0 : -errno;
    close(listener);
    return rc;
}

/* On failure the process is about to end, and that closes what was opened. */
static int open_channels(struct ls_channels *outer, struct ls_channels *inner) {
    int orders[2], events[2];
    if (pipe(orders) < 0 || pipe(events) < 0)
        return -errno;
    *outer = (struct ls_channels){.orders = orders[1], .events = events[0]};
    *inner = (struct ls_channels){.orders = orders[0], .events = events[1]};
    return connect_pair(&outer->echo, &inner->echo);
}

static void close_channels(struct ls_channels channels) {
    close(channels.orders);
    close(channels.events);
    close(channels.echo);
}

/* Runs in the child, and returns its exit status. */
static int be_workload(struct ls_stress *stress, struct ls_channels channels) {
    const struct ls_stress_plan *plan = &stress->plan;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!plan->on_node) {
        int failure = ls_stress_workload(plan, channels);
        if (failure)
            ls_fail(&stress->error, 0, "the workload failed: %s", strerror(failure));
        return failure;
    }
    char settings[160];
    snprintf(settings, sizeof(settings),
             "{\"kind\":\"%s\",\"chain\":%s,\"echo\":%d,\"orders\":%d,\"events\":%d}",
             ls_storms[plan->storm].name, plan->chain ? "true" : "false", channels.echo,
             channels.orders, channels.events);
    execlp("node", "node", plan->script, settings, NULL);
    return ls_fail(&stress->error, 1, "cannot run node: %s",
                   errno == ENOENT ? "it is not in PATH" : strerror(errno));
}

static void show_progress(const struct ls_stress *stress, struct ls_load load) {
    const struct ls_trials *trials = &stress->trials;
    fprintf(stderr, "\r\033[Ktrial %zu: %s job%s of %s", trials->count + 1,
            ls_format_count(load.jobs).text, ls_plural(load.jobs),
            ls_format_ns((double)load.work_ns).text);
    if (trials->count > 0)
        fprintf(stderr, "; last p99 %s, limit %s",
                ls_format_ns(ls_trial_p99_ns(&trials->all[trials->count - 1])).text,
                ls_format_ns((double)stress->plan.limit_ns).text);
}

static int run_trial(void *context, struct ls_load load, struct ls_trial *trial) {
    struct driver *driver = context;
    if (driver->stress->show_progress)
        show_progress(driver->stress, load);
    return ls_stress_observe(&driver->observer, load, trial);
}

static int run_plan(struct driver *driver) {
    struct ls_stress *stress = driver->stress;
    int rc = 0;
    /* The first look at the calm loop only waits for the workload to start. */
    for (int look = 0; look < 2 && rc == 0; look++)
        rc = ls_stress_observe(&driver->observer, (struct ls_load){0}, &stress->calm);
    if (rc < 0)
        return rc;
    if (stress->plan.limit_ns)
        return ls_stress_sweep(&stress->plan, run_trial, driver, &stress->trials);
    rc = run_trial(driver, stress->plan.load, &stress->trials.all[0]);
    stress->trials.count = 1;
    return rc;
}

static void explain(struct ls_stress *stress, int rc, int status) {
    if (*stress->error.message)
        return;
    if (rc == -ETIMEDOUT)
        ls_fail(&stress->error, 0, "the workload took far longer than planned and was ended");
    else if (WIFSIGNALED(status))
        ls_fail(&stress->error, 0, "the workload died: %s", strsignal(WTERMSIG(status)));
    else
        ls_fail(&stress->error, 0, "the workload exited early, with status %d",
                WEXITSTATUS(status));
}

void ls_stress_drive(struct ls_stress *stress) {
    struct driver driver = {.stress = stress, .observer.plan = &stress->plan};
    struct ls_channels *outer = &driver.observer.channels, inner = {0};
    int rc = open_channels(outer, &inner);
    if (rc < 0) {
        ls_fail(&stress->error, rc, "cannot connect over loopback: %s", strerror(-rc));
        return;
    }
    signal(SIGPIPE, SIG_IGN);
    pid_t workload = fork();
    if (workload < 0) {
        ls_fail(&stress->error, -errno, "cannot start the workload: %s", strerror(errno));
        return;
    }
    close_channels(workload ? inner : *outer);
    if (workload == 0)
        _exit(be_workload(stress, inner));

    rc = run_plan(&driver);
    if (stress->show_progress)
        fputs("\r\033[K", stderr);
    if (rc == -ETIMEDOUT)
        kill(workload, SIGKILL);
    close(outer->orders);
    int status = 0;
    waitpid(workload, &status, 0);
    stress->finished = rc == 0;
    if (rc < 0)
        explain(stress, rc, status);
}
