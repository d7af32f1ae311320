#include "session/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "launch/child.h"
#include "launch/environment.h"
#include "launch/files.h"
#include "launch/program.h"
#include "session/session.h"

#define KILL_AFTER_NS (2 * LS_SECOND) /* From SIGTERM to SIGKILL. */
#define GRACE_NS (300 * LS_MS)        /* For a descendant to load a probe. */
#define LINGER_NS (5 * LS_SECOND)     /* For probed ones, before the background takes over. */
#define LINGER_STEP_NS (20 * LS_MS)

struct supervisor {
    const struct ls_recording *recording;
    struct ls_session session;
    struct ls_child child;
    bool timed_out;
};

static void on_death(void *session, pid_t pid, int signal) {
    ls_session_add_death(session, pid, signal);
}

static void step(struct supervisor *self, uint64_t no_later_ns) {
    ls_child_wait(&self->child, LS_MIN(self->session.due_ns, no_later_ns));
    ls_session_collect_if_due(&self->session);
}

static bool tree_lives(const struct supervisor *self) {
    return !self->child.ended || ls_tree_signal(&self->child.tree, 0) > 0;
}

static void end_tree(struct supervisor *self) {
    self->timed_out = true;
    ls_session_time_out(&self->session);
    ls_tree_signal(&self->child.tree, SIGTERM);
    ls_tree_signal(&self->child.tree, SIGCONT);
    uint64_t kill_ns = ls_monotonic_ns() + KILL_AFTER_NS;
    /* A descendant that has become another user may be beyond us. */
    while (tree_lives(self) &&
           (!self->child.ended || ls_monotonic_ns() < kill_ns + KILL_AFTER_NS)) {
        if (ls_monotonic_ns() >= kill_ns)
            ls_tree_signal(&self->child.tree, SIGKILL);
        step(self, ls_monotonic_ns() + LINGER_STEP_NS);
    }
}

static void linger(struct supervisor *self) {
    uint64_t exit_ns = ls_monotonic_ns(), probed_ns = exit_ns;
    while (!self->child.interrupted && tree_lives(self)) {
        uint64_t now_ns = ls_monotonic_ns();
        if (ls_session_collect(&self->session, LS_PASS_RINGS) > 0)
            probed_ns = now_ns;
        if (now_ns - probed_ns >= GRACE_NS || now_ns - exit_ns >= LINGER_NS)
            return;
        step(self, now_ns + LINGER_STEP_NS);
    }
}

static void supervise(struct supervisor *self) {
    uint64_t duration_ns = self->recording->duration_ns;
    if (!duration_ns) {
        while (!self->child.ended)
            step(self, UINT64_MAX);
        linger(self);
        return;
    }
    uint64_t limit_ns = ls_monotonic_ns() + duration_ns;
    while (tree_lives(self)) {
        if (self->child.interrupted || ls_monotonic_ns() >= limit_ns) {
            end_tree(self);
            return;
        }
        step(self, limit_ns);
    }
}

static struct ls_exit exit_of(const struct supervisor *self) {
    int status = self->child.wait_status;
    return (struct ls_exit){.status = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                            .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                            .timed_out = self->timed_out};
}

static struct ls_outcome outcome_of(int64_t run, struct ls_exit exit) {
    int status = exit.signal ? 128 + exit.signal : exit.status;
    /* Being ended as asked is no failure, but the program's own status still counts. */
    if (exit.timed_out && (status == 128 + SIGTERM || status == 128 + SIGKILL))
        return (struct ls_outcome){.run = run, .timed_out = true};
    return (struct ls_outcome){run, status, exit.signal, exit.timed_out};
}

static int launch(struct supervisor *self, struct ls_outcome *outcome, struct ls_error *err) {
    const struct ls_recording *recording = self->recording;
    const struct ls_probe_settings settings = {
        .spool = self->session.spool.path,
        .service = recording->service,
        .without = recording->without,
        .threshold_ns = recording->threshold_ns,
        .sample_hz = recording->sample_hz,
        .trace = recording->trace,
        .extra = recording->environment,
    };
    char **environment = NULL;
    int rc = *settings.spool ? ls_environment_make(&settings, &environment, err) : 0;
    if (rc < 0)
        return rc;
    int error = ls_child_start(&self->child, recording->argv, environment ? environment : environ);
    ls_environment_free(environment);
    if (error)
        outcome->status = ls_program_explain_failure(recording->argv[0], error, err);
    return error ? -ENOEXEC : 0;
}

/* The grandchild holds nothing of the caller's: no descriptor, directory, terminal or child. */
static void detach(struct ls_session *session) {
    pid_t pid = fork();
    if (pid == 0 && setsid() >= 0 && fork() == 0) {
        session->spool.lock = fcntl(session->spool.lock, F_DUPFD, STDERR_FILENO + 1);
        ls_close_all_but(session->spool.lock);
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            (void)open("/dev/null", O_RDWR);
        if (chdir("/") == 0)
            ls_session_finish_alone(session);
    }
    if (pid == 0)
        _exit(0);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    close(session->spool.lock);
}

int ls_record_command(const struct ls_recording *recording, struct ls_outcome *outcome,
                      struct ls_error *err) {
    struct supervisor self = {.recording = recording};
    *outcome = (struct ls_outcome){.status = 1};
    int rc = ls_child_open(&self.child, err);
    if (rc < 0)
        return rc;
    self.child.on_death = on_death;
    self.child.context = &self.session;
    rc = ls_session_open(&self.session, recording, err);
    if (rc == 0)
        rc = launch(&self, outcome, err);
    if (rc == 0) {
        ls_session_collect(&self.session, LS_PASS_INTERVALS);
        supervise(&self);
        rc = ls_session_finish(&self.session, exit_of(&self), err);
        *outcome = outcome_of(self.session.run, exit_of(&self));
    }
    ls_session_close(&self.session);
    ls_tree_close();
    if (self.session.unfinished)
        detach(&self.session);
    else
        ls_private_spool_remove(&self.session.spool);
    ls_child_close(&self.child);
    return rc;
}

int ls_outcome_pass_on(const struct ls_outcome *outcome) {
    if (outcome->signal) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, outcome->signal);
        fflush(NULL);
        /* Our core would only get in the way of the command's. */
        prctl(PR_SET_DUMPABLE, 0);
        signal(outcome->signal, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &one, NULL);
        raise(outcome->signal);
    }
    return outcome->status;
}
