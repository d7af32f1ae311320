/* Runs a command under ptrace, as a debugger would, and passes its signals on.
 *
 *     traced COMMAND... */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    pid_t pid = argc > 1 ? fork() : -1;
    if (pid == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
        execvp(argv[1], argv + 1);
    for (int status; pid > 0 && waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);) {
        ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL);
        ptrace(PTRACE_CONT, pid, 0, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
    }
    return 1;
}
