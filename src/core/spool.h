/* The spool: the directory in which probes leave segments for a collector, and the environment
 * through which a launcher configures the probes. */
#ifndef LS_SPOOL_H
#define LS_SPOOL_H

#include "core/base.h"

#define LS_ENV_SPOOL "LOOPSCOPE_SPOOL"
#define LS_ENV_SERVICE "LOOPSCOPE_SERVICE"
#define LS_ENV_THRESHOLD "LOOPSCOPE_THRESHOLD" /* A duration. */
#define LS_ENV_TRACE "LOOPSCOPE_TRACE"         /* A switch: keep every iteration. */
#define LS_ENV_SAMPLE_HZ "LOOPSCOPE_SAMPLE_HZ"
#define LS_ENV_WITHOUT "LOOPSCOPE_WITHOUT" /* A list of parts. */

#define LS_THRESHOLD_DEFAULT_NS (50 * LS_MS)
#define LS_THRESHOLD_LEAST_NS LS_MS
#define LS_SAMPLE_HZ_MOST 1000

/* Where a host-wide daemon keeps its spool, mode 1733, so that every user can add to it. */
#define LS_SPOOL_SHARED "/run/loopscope"

/* A loop's segment is named PID-RANDOM.loop. */
#define LS_SEGMENT_SUFFIX ".loop"

/* A process that could not be probed leaves PID-RANDOM.note, which appears whole. It has three
 * lines: the pid, the program's name and the reason. It is empty if the spool was full. */
#define LS_NOTE_SUFFIX ".note"

/* A probe that deletes unread segments adds a byte for each to 0-UID.pruned. */
#define LS_TALLY_SUFFIX ".pruned"

/* The first two are written as PID-RANDOM.tmp, and then renamed. */
#define LS_DRAFT_SUFFIX ".tmp"

/* What follows PID-RANDOM, in decimal and hexadecimal; or NULL if `name` does not start so. No
 * other file may be renamed or deleted: a directory that was given as the spool can hold someone's
 * own. */
const char *ls_spool_suffix(const char *name);
bool ls_spool_name_is(const char *name, const char *suffix);

/* Writes the spool's path: LOOPSCOPE_SPOOL; else LS_SPOOL_SHARED if this user can write to it;
 * else /dev/shm/loopscope-UID, which is created and must be private to this user. Returns 0 or a
 * negative errno. */
int ls_spool_find(char *path, size_t size);

/* Whether the process that wrote the segment open as `fd` still has it mapped. The writer holds an
 * open-file-description lock, which unlike a pid cannot be reused or hidden by a namespace. */
bool ls_spool_segment_is_live(int fd);

#endif
