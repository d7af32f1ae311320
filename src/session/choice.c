#include "session/choice.h"

#include <errno.h>

#include "attach/proc.h"
#include "core/user-file.h"
#include "render/text/terminal.h"

int ls_choice_open(struct ls_choice *choice, pid_t pid, struct ls_error *err) {
    struct ls_subject *subject = &choice->subject;
    int rc = ls_subject_open(subject, pid, true, err);
    choice->relatives.count = 0;
    if (rc == 0 || rc == -ENOEXEC)
        ls_relatives_find(pid, &choice->relatives);
    if (rc < 0)
        return rc;
    if (choice->relatives.count && ls_subject_is_launcher(subject) &&
        ls_proc_stat(subject->tasks, pid).state != 'R')
        return ls_fail(err, -ENOEXEC, "process %d (%s) only starts other programs", pid,
                       ls_subject_name(subject).text);
    ls_files_enter(subject->root, subject->program, subject->program_path);
    return 0;
}

void ls_choice_list(const struct ls_choice *choice, FILE *stream, const char *command) {
    const struct ls_relatives *relatives = &choice->relatives;
    struct ls_terminal out = ls_terminal_of(stream);
    if (relatives->count)
        ls_print(&out, LS_PLAIN, "\nNode processes under it:\n");
    for (const struct ls_relative *each = relatives->all; each < relatives->all + relatives->count;
         each++) {
        ls_print(&out, LS_BOLD, "  loopscope %s %-7d", command, each->pid);
        ls_print(&out, LS_PLAIN, "  %s\n", each->name.text);
    }
}
