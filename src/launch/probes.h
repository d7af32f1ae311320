/* Where the probes are. */
#ifndef LS_LAUNCH_PROBES_H
#define LS_LAUNCH_PROBES_H

#include <limits.h>

#include "core/error.h"

#define LS_PROBE_PRELOAD "preload.so"
#define LS_PROBE_REGISTER "register.cjs"

/* Gives ../lib/loopscope, from this executable; or a lasting copy of it, when its path would need
 * quoting, which LD_PRELOAD lacks, or when a descendant that gives up root could not reach it.
 * Either would make programs print errors or fail to start. */
int ls_probes_find(char directory[PATH_MAX], struct ls_error *err);

#endif
