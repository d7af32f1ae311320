#include "launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "launch/files.h"

int ls_child_open(struct ls_child *child, struct ls_error *err) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    *child = (struct ls_child){0};
    sigfillset(&child->blocked);
    for (size_t i = 0; i < LS_COUNTOF(faults); i++)
        sigdelset(&child->blocked, faults[i]);
    child->signals = signalfd(-1, &child->blocked, SFD_CLOEXEC | SFD_NONBLOCK);
    if (child->signals < 0)
        return ls_fail(err, -errno, "cannot watch for signals: %s", strerror(errno));

    /* Blocked signals are queued even if they are ignored, so dispositions need no change. An
     * ignored SIGCHLD would discard the exit status, though. */
    sigprocmask(SIG_BLOCK, &child->blocked, &child->old_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->old_sigchld);
    child->old_files = ls_raise_file_limit();
    ls_tree_open(&child->tree);
    return 0;
}

static void restore(const struct ls_child *child) {
    setrlimit(RLIMIT_NOFILE, &child->old_files);
    sigaction(SIGCHLD, &child->old_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &child->old_mask, NULL);
}

int ls_child_start(struct ls_child *child, char *const *argv, char *const *environment) {
    int report[2], error = 0;
    if (pipe2(report, O_CLOEXEC) < 0)
        return errno;
    child->pid = fork();
    if (child->pid == 0) {
        restore(child);
        execvpe(argv[0], argv, environment);
        _exit(write(report[1], &errno, sizeof(errno)) < 0 ? 126 : 127);
    }
    if (child->pid < 0)
        error = errno;
    close(report[1]);
    if (child->pid > 0) {
        ls_witness_start(&child->witness);
        if (read(report[0], &error, sizeof(error)) > 0)
            waitpid(child->pid, NULL, 0);
    }
    close(report[0]);
    return error;
}

static bool is_job_control(int signal) {
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static bool has_terminal(void) {
    int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && close(fd) == 0;
}

static void stop_self(int signal) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static void relay(struct ls_child *child, const struct signalfd_siginfo *info) {
    int signal = (int)info->ssi_signo;
    pid_t sender = (pid_t)info->ssi_pid;
    /* Our own are SIGPIPE and SIGXFSZ. */
    if (signal == SIGCHLD || sender == getpid())
        return;
    if (child->ended) {
        child->interrupted |=
            signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
        if (is_job_control(signal))
            stop_self(signal);
        return;
    }
    if (is_job_control(signal) || signal == SIGCONT)
        child->asked_to_stop = signal != SIGCONT;
    /* Two keystrokes in a row can reach the witness as one. */
    bool from_keyboard = info->ssi_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
    bool to_group = ls_witness_saw(&child->witness, signal) || from_keyboard;
    if (sender != child->pid && !(to_group && getpgid(child->pid) == getpgrp()))
        kill(child->pid, signal);
}

/* A shell waits for us, not for the command, so it must see us stop. Whoever stops only the command
 * will continue only the command, and then we must go on. */
static void follow_stop(struct ls_child *child, int signal) {
    if (child->asked_to_stop || (is_job_control(signal) && has_terminal()))
        stop_self(is_job_control(signal) ? signal : SIGTSTP);
}

static void reap(struct ls_child *child) {
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (WIFSIGNALED(status) && child->on_death)
            child->on_death(child->context, pid, WTERMSIG(status));
        if (pid != child->pid)
            continue;
        child->ended = true;
        child->wait_status = status;
        ls_witness_stop(&child->witness);
    }
    siginfo_t stop = {0};
    if (!child->ended && waitid(P_PID, (id_t)child->pid, &stop, WSTOPPED | WNOHANG) == 0 &&
        stop.si_pid)
        follow_stop(child, stop.si_status);
}

void ls_child_wait(struct ls_child *child, uint64_t deadline_ns) {
    struct pollfd signals = {.fd = child->signals, .events = POLLIN};
    struct timespec timeout = ls_ns_timespec(ls_minus(deadline_ns, ls_monotonic_ns()));
    if (ppoll(&signals, 1, &timeout, NULL) <= 0)
        return;
    struct signalfd_siginfo info;
    while (read(child->signals, &info, sizeof(info)) == sizeof(info))
        relay(child, &info);
    reap(child);
}

void ls_child_close(struct ls_child *child) {
    ls_witness_stop(&child->witness);
    ls_tree_close();
    close(child->signals);
    while (sigtimedwait(&child->blocked, NULL, &(struct timespec){0}) > 0)
        continue;
    restore(child);
}
