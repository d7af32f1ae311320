/* Where the probes are. */
#ifndef LS_LAUNCH_PROBES_H
#define LS_LAUNCH_PROBES_H

#include <limits.h>

#include "core/error.h"

#define LS_PROBE_PRELOAD "preload.so"

/* One of the files in ../lib/loopscope, from this executable. */
int ls_probes_path(const char *name, char path[PATH_MAX], struct ls_error *err);

/* Gives ../lib/loopscope, from this executable, or a lasting copy of it. Every descendant prints an
 * error if it cannot load what LD_PRELOAD names. So it is copied when its path would need quoting,
 * which LD_PRELOAD lacks; when a descendant that gives up root could not reach it; and unless it
 * belongs to the system, since `npm ci` or a deploy may delete it while the program runs. */
int ls_probes_find(char directory[PATH_MAX], struct ls_error *err);

#endif
