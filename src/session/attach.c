#include "session/attach.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attach/names.h"
#include "attach/observer.h"
#include "attach/tether.h"
#include "core/clock.h"
#include "core/user-file.h"
#include "render/text/dump.h"
#include "session/dump.h"
#include "session/progress.h"
#include "session/session.h"
#include "symbols/symbols.h"

#define ALIVE_PERIOD_NS (100 * LS_MS)

struct attachment {
    struct ls_subject *subject;
    const struct ls_recording *recording;
    struct ls_program_name name;
    struct ls_tether tether;
    int entry; /* 0 while the probe may be used; else the failure, and `why`. */
    struct ls_error why;
    char note[sizeof(((struct ls_status *)0)->note)];

    /* As the process and as we see it; and whether the recording is to end with us. */
    const char *their_spool, *spool;
    bool is_leased;

    struct ls_symbols *symbols; /* The observer's. */
    struct ls_observer *observer;
    pthread_t thread;
    bool is_done;
    sigset_t stops;
};

static struct ls_probe_settings settings_of(const struct ls_recording *recording,
                                            const char *spool) {
    return (struct ls_probe_settings){spool,
                                      recording->service,
                                      recording->without,
                                      recording->threshold_ns,
                                      recording->sample_hz,
                                      .trace = recording->trace};
}

static int refuse_recorded(const struct ls_subject *subject, struct ls_error *err) {
    return ls_fail(err, -EEXIST,
                   "process %d is being recorded already; see `loopscope top` or `loopscope "
                   "report`, or take a `loopscope dump`",
                   subject->pid);
}

/* Ctrl-Z would stop this process, perhaps with a thread of the other in its hands. */
static void prepare(struct attachment *self, struct ls_subject *subject,
                    const struct ls_recording *recording) {
    *self = (struct attachment){subject, recording, .name = ls_subject_name(subject)};
    sigemptyset(&self->stops);
    sigaddset(&self->stops, SIGINT);
    sigaddset(&self->stops, SIGTERM);
    sigaddset(&self->stops, SIGHUP);
    sigprocmask(SIG_BLOCK, &self->stops, NULL);
    signal(SIGTSTP, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    self->entry = ls_tether_open(&self->tether, subject, &self->why);
}

static void print_dump(struct ls_subject *subject) {
    struct ls_dump dump;
    struct ls_terminal out = ls_terminal_of(stdout);
    if (ls_dump_take(subject, &dump, &(struct ls_error){""}) < 0)
        return;
    ls_text_dump(&out, &dump);
    ls_print(&out, LS_PLAIN, "\n");
    fflush(stdout);
    ls_scope_free(&dump.report.scope);
}

static int begin(struct attachment *self) {
    return ls_tether_begin(&self->tether, settings_of(self->recording, self->their_spool),
                           self->is_leased ? self->spool : NULL, &self->why);
}

/* Fails only if watching from outside would not do either. */
static int enter(struct attachment *self, struct ls_error *err) {
    self->entry = self->entry < 0 ? self->entry : begin(self);
    if (self->entry == -EINVAL)
        return ls_fail(err, -EINVAL, "%s", self->why.message);
    if (self->entry == -EEXIST)
        return refuse_recorded(self->subject, err);
    if (self->entry == 0)
        return 0;
    if (!ls_subject_is_alive(self->subject))
        return ls_fail(err, -ESRCH, "process %d has ended", self->subject->pid);
    if (self->tether.is_stuck && !self->recording->quiet)
        print_dump(self->subject);
    ls_complain("the probe cannot enter process %d, because %s; watching from outside %s",
                self->subject->pid, self->why.message,
                self->entry == -ETIMEDOUT ? "until it does" : "instead");
    return 0;
}

static void *observe(void *data) {
    struct attachment *self = data;
    while (!LS_LOAD(self->is_done)) {
        struct timespec due = ls_ns_timespec(
            LS_MIN(ls_observer_step(self->observer), ls_monotonic_ns() + ALIVE_PERIOD_NS));
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    ls_observer_step(self->observer);
    return NULL;
}

/* Beside the probe, it takes the workers that do not come to a poll. */
static int start_observer(struct attachment *self, struct ls_error *err) {
    snprintf(
        self->note, sizeof(self->note),
        "it was watched from outside, because %.120s: only its stalls and busy share are known",
        self->entry < 0 ? self->why.message : "it did not come to a poll");
    self->symbols = ls_symbols_new();
    const struct ls_observer_options options = {
        self->subject, self->symbols, self->note,
        .is_entered = self->entry < 0 ? NULL : ls_tether_has_entered, .context = &self->tether};
    int rc = ls_settings_adopt(self->subject, settings_of(self->recording, self->spool), err);
    if (rc == 0 && (rc = ls_observer_open(&options, &self->observer, err)) == 0 &&
        (errno = pthread_create(&self->thread, NULL, observe, self))) {
        rc = ls_fail(err, -errno, "cannot start a thread: %s", strerror(errno));
        ls_observer_close(self->observer);
        self->observer = NULL;
    }
    return rc;
}

static void stop_observer(struct attachment *self) {
    LS_STORE(self->is_done, true);
    if (self->observer)
        pthread_join(self->thread, NULL);
    ls_observer_close(self->observer);
    ls_symbols_free(self->symbols);
    self->observer = NULL;
    self->symbols = NULL;
    self->is_done = false;
}

static void let_go(struct attachment *self) {
    stop_observer(self);
    ls_tether_close(&self->tether);
}

/* The observer's last look ends the stall. Returns whether the probe has entered. */
static bool enter_after_all(struct attachment *self) {
    struct ls_error err;
    if (self->entry != -ETIMEDOUT || !ls_tether_has_turned(&self->tether))
        return false;
    stop_observer(self);
    self->entry = ls_tether_open(&self->tether, self->subject, &self->why);
    self->entry = self->entry < 0 ? self->entry : begin(self);
    if (self->entry == 0 && !self->recording->quiet)
        ls_complain("the loop has turned, and the probe has entered");
    if (start_observer(self, &err) < 0)
        ls_complain("%s", err.message);
    return self->entry == 0;
}

/* `session` may be NULL. */
static void supervise(struct attachment *self, struct ls_session *session) {
    const struct ls_recording *recording = self->recording;
    uint64_t limit_ns =
        recording->duration_ns ? ls_monotonic_ns() + recording->duration_ns : UINT64_MAX;
    struct ls_progress progress;
    ls_progress_begin(&progress, self->name.text, self->subject->pid, recording->quiet);
    for (uint64_t now;
         (now = ls_monotonic_ns()) < limit_ns && ls_subject_is_alive(self->subject);) {
        ls_progress_hide(&progress);
        if (enter_after_all(self) && !self->is_leased)
            break;
        if (session) {
            ls_session_collect_if_due(session);
            ls_progress_show(&progress, session->store, session->run);
        }
        uint64_t due_ns =
            LS_MIN(LS_MIN(now + ALIVE_PERIOD_NS, limit_ns), session ? session->due_ns : UINT64_MAX);
        struct timespec timeout = ls_ns_timespec(ls_minus(due_ns, ls_monotonic_ns()));
        if (sigtimedwait(&self->stops, NULL, &timeout) > 0)
            break;
    }
    ls_progress_hide(&progress);
}

static bool may_enter(const struct attachment *self) {
    return self->entry == 0 || self->entry == -ETIMEDOUT;
}

static int make_spool(struct attachment *self, struct ls_private_spool *spool,
                      struct ls_error *err) {
    self->their_spool = spool->their_path;
    self->spool = spool->path;
    self->is_leased = true;
    int rc = may_enter(self) ? ls_private_spool_create_for(spool, self->subject->owner,
                                                           self->subject->group, &self->why)
                             : self->entry;
    self->entry = rc < 0 ? rc : self->entry;
    return rc < 0 ? ls_private_spool_create(spool, err) : 0;
}

/* A probe that `attach` has loaded says so itself, once it has had time to leave. */
static bool is_taken(const struct attachment *self) {
    return ls_subject_is_recorded(self->subject) && (self->entry < 0 || !self->tether.state);
}

int ls_attach_run(struct ls_subject *subject, const struct ls_recording *given,
                  struct ls_error *err) {
    struct attachment self;
    struct ls_session session;
    struct ls_recording recording = *given;
    prepare(&self, subject, &recording);
    recording.kind = "attach";
    recording.label = self.name.text;
    recording.argv = (char *[]){self.name.text, NULL};
    recording.is_attached = true;
    if (is_taken(&self) && !self.tether.is_stuck)
        return refuse_recorded(subject, err);

    int rc = ls_session_open(&session, &recording, err);
    if (rc == 0 && (rc = make_spool(&self, &session.spool, err)) == 0)
        rc = enter(&self, err);
    if (rc == 0 && (rc = start_observer(&self, err)) == 0) {
        ls_session_collect(&session, LS_PASS_INTERVALS);
        supervise(&self, &session);
    }
    let_go(&self);
    if (rc == 0)
        rc = ls_session_finish(&session, (struct ls_exit){0}, err);
    ls_session_close(&session);
    ls_private_spool_remove(&session.spool);
    return rc;
}

static bool is_shared(const char *spool) {
    struct stat ours, theirs;
    int fd = ls_folder_open(spool);
    bool is_same = fd >= 0 && fstat(fd, &theirs) == 0 && stat(spool, &ours) == 0 &&
                   ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev;
    if (fd >= 0)
        close(fd);
    return is_same;
}

int ls_attach_to_spool(struct ls_subject *subject, const struct ls_recording *recording,
                       const char *spool, struct ls_error *err) {
    struct attachment self;
    prepare(&self, subject, recording);
    if (is_taken(&self))
        return refuse_recorded(subject, err);
    if (may_enter(&self) && !is_shared(spool))
        self.entry = ls_fail(&self.why, -ENOENT, "it does not see the spool at the same path");
    self.their_spool = self.spool = spool;
    self.is_leased = recording->duration_ns;
    int rc = enter(&self, err);
    if (rc == 0 && (self.entry < 0 || self.is_leased) && (rc = start_observer(&self, err)) == 0)
        supervise(&self, NULL);
    if (rc == 0 && self.entry == 0 && !self.is_leased && !recording->quiet)
        ls_complain("process %d now records to %s, until it ends or `loopscope attach --detach %d`",
                    subject->pid, spool, subject->pid);
    let_go(&self);
    return rc;
}

int ls_attach_end(struct ls_subject *subject, struct ls_error *err) {
    struct attachment self;
    prepare(&self, subject, NULL);
    int rc =
        self.entry < 0 && self.tether.state ? self.entry : ls_tether_end(&self.tether, &self.why);
    return rc < 0 ? ls_fail(err, -EIO, "cannot detach from process %d, because %s", subject->pid,
                            self.why.message)
                  : 0;
}
