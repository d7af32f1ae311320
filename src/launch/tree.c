#include "launch/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/array.h"

struct process {
    pid_t pid, parent;
};

struct processes {
    LS_ARRAY(struct process) list; /* By pid. */
};

static bool has_children(void) {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool read_parent(int proc, const char *pid, pid_t *parent) {
    char path[NAME_MAX + 8], text[256] = "";
    snprintf(path, sizeof(path), "%s/stat", pid);
    int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    /* "PID (NAME) STATE PARENT ...", where the name can hold anything. */
    const char *name_end = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    if (!name_end || strlen(name_end) < 5)
        return false;
    *parent = (pid_t)strtol(name_end + 4, NULL, 10);
    return true;
}

static int by_pid(const void *a, const void *b) {
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

/* Every process; none if we have no children, which is much quicker to learn. */
static void list_processes(struct processes *processes) {
    *processes = (struct processes){0};
    DIR *proc = has_children() ? opendir("/proc") : NULL;
    if (!proc)
        return;
    for (struct dirent *entry; (entry = readdir(proc));) {
        struct process process = {.pid = (pid_t)strtol(entry->d_name, NULL, 10)};
        if (process.pid > 0 && read_parent(dirfd(proc), entry->d_name, &process.parent))
            (void)LS_ARRAY_PUSH(processes->list, process);
    }
    closedir(proc);
    LS_ARRAY_SORT(processes->list, by_pid);
}

void ls_tree_open(struct ls_tree *tree) {
    struct processes processes;
    list_processes(&processes);
    tree->stranger_count = 0;
    for (struct process *each = NULL; (each = LS_ARRAY_NEXT(processes.list, each));) {
        if (each->parent == getpid() && tree->stranger_count < LS_TREE_MOST_STRANGERS)
            tree->strangers[tree->stranger_count++] = each->pid;
    }
    free(processes.list.items);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void ls_tree_close(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}

static bool is_ours(const struct ls_tree *tree, const struct processes *processes,
                    const struct process *process, pid_t self) {
    size_t count = processes->list.count;
    /* The list was not read in one instant, so it could hold a cycle. */
    for (unsigned steps = 0; process && process->parent != self; steps++) {
        struct process parent = {.pid = process->parent};
        process = steps < count
                      ? bsearch(&parent, processes->list.items, count, sizeof(parent), by_pid)
                      : NULL;
    }
    for (size_t i = 0; process && i < tree->stranger_count; i++) {
        if (tree->strangers[i] == process->pid)
            return false;
    }
    return process != NULL;
}

size_t ls_tree_signal(const struct ls_tree *tree, int signal) {
    struct processes processes;
    list_processes(&processes);
    size_t count = 0;
    pid_t self = getpid();
    for (struct process *each = NULL; (each = LS_ARRAY_NEXT(processes.list, each));) {
        if (!is_ours(tree, &processes, each, self))
            continue;
        count++;
        if (signal)
            kill(each->pid, signal);
    }
    free(processes.list.items);
    return count;
}
