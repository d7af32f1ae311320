/* What can be said about a command without running it. */
#ifndef LS_LAUNCH_PROGRAM_H
#define LS_LAUNCH_PROGRAM_H

#include "core/error.h"

/* Valid UTF-8. */
struct ls_program_name {
    char text[256];
};

/* Such as "node server.js": the executable's name and the script's. Other arguments can hold
 * secrets. */
struct ls_program_name ls_program_name(char *const *argv);

/* Its two halves, for a process that sees other files than we do. The script is NULL if there is
 * none. */
const char *ls_program_script(char *const *argv,
                              bool (*exists)(const void *context, const char *path),
                              const void *context);
struct ls_program_name ls_program_name_of(const char *executable, const char *script);

/* The likeliest reason, as a sentence, that running `program` showed no event loop. */
const char *ls_program_diagnose(const char *program);

/* Explains the errno of a failed exec, and returns the shell's status for it: 127 or 126. */
int ls_program_explain_failure(const char *program, int error, struct ls_error *err);

#endif
