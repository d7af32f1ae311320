/* The environment that makes a program, and all its descendants, load the probes. */
#ifndef LS_LAUNCH_ENVIRONMENT_H
#define LS_LAUNCH_ENVIRONMENT_H

#include "core/error.h"

/* What is 0 or NULL is left as this process's environment has it. */
struct ls_probe_settings {
    const char *spool;
    const char *service;
    const char *without; /* A list of parts. */
    uint64_t threshold_ns;
    const char *sample_hz; /* A number, which may be 0. */
    bool trace;
    char *const *extra; /* NAME=VALUE, ending with NULL. */
};

/* This process's environment with the probes added to what LD_PRELOAD already
 * holds. Fails with -EINVAL for a setting in it that the probes would refuse, and with -ENOENT if
 * they are not installed. */
int ls_environment_make(const struct ls_probe_settings *settings, char ***out,
                        struct ls_error *err);

/* Only the settings, in the form that ls_process_adopt takes. Fails with -EINVAL too if they do not
 * fit in `size` bytes. */
int ls_settings_make(const struct ls_probe_settings *settings, char *block, size_t size,
                     struct ls_error *err);

/* Accepts NULL. */
void ls_environment_free(char **environment);

#endif
