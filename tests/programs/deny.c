/* Runs a command under a seccomp filter that fails one system call, as some container
 * runtimes do.
 *
 *     deny process_vm_readv|timer_create COMMAND... */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base.h"

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    unsigned call = strcmp(argv[1], "timer_create") == 0 ? SYS_timer_create : SYS_process_vm_readv;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){LS_COUNTOF(filter), filter}) == 0)
        execvp(argv[2], argv + 2);
    return 1;
}
