/* Opens the process that a user has named, or says which one they may have meant. */
#ifndef LS_SESSION_CHOICE_H
#define LS_SESSION_CHOICE_H

#include <stdio.h>

#include "attach/names.h"

struct ls_choice {
    struct ls_subject subject;
    struct ls_relatives relatives;
};

/* As ls_subject_open. It also refuses an idle launcher that has relatives. From then on, files are
 * read as the process sees them. Call ls_subject_close either way. */
int ls_choice_open(struct ls_choice *choice, pid_t pid, struct ls_error *err);

/* Lists the relatives, if there are any, each with the command for it. */
void ls_choice_list(const struct ls_choice *choice, FILE *stream, const char *command);

#endif
