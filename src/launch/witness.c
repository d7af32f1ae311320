#include "launch/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/files.h"

#define NAME "(witness)"

/* Under our name, `pkill loopscope` would reach it too, and look like a signal to the group. */
static void change_name(void) {
    char chunk[4096];
    size_t size = 0;
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    for (ssize_t got; fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0;)
        size += (size_t)got;
    prctl(PR_SET_NAME, NAME);
    if (size >= sizeof(NAME))
        strncpy(program_invocation_name, NAME, size);
}

static _Noreturn void answer(int socket) {
    change_name();
    ls_close_all_but(socket);
    for (uint8_t byte; read(socket, &byte, 1) == 1;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, byte);
        byte = sigtimedwait(&one, NULL, &(struct timespec){0}) > 0;
        send(socket, &byte, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

void ls_witness_start(struct ls_witness *witness) {
    int pair[2];
    witness->pid = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0)
        answer(pair[1]);
    close(pair[1]);
    if (pid < 0)
        close(pair[0]);
    else
        *witness = (struct ls_witness){pid, pair[0]};
}

bool ls_witness_saw(const struct ls_witness *witness, int signal) {
    uint8_t byte = (uint8_t)signal;
    /* It may have been stopped with the group, and we alone continued. Sending SIGCONT would
     * change the answer, so then it is given up on. */
    siginfo_t stopped = {0};
    if (!witness->pid ||
        waitid(P_PID, (id_t)witness->pid, &stopped, WSTOPPED | WNOHANG | WNOWAIT) < 0 ||
        stopped.si_pid)
        return false;
    return send(witness->socket, &byte, 1, MSG_NOSIGNAL) == 1 &&
           read(witness->socket, &byte, 1) == 1 && byte;
}

void ls_witness_stop(struct ls_witness *witness) {
    if (!witness->pid)
        return;
    close(witness->socket);
    if (waitpid(witness->pid, NULL, WNOHANG) == 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    witness->pid = 0;
}
