/* Whose code a frame is. */
#ifndef LS_ANALYSIS_STACKS_ROLE_H
#define LS_ANALYSIS_STACKS_ROLE_H

#include "core/stack.h"

/* In rising order of how useful the frame is as a culprit. */
enum ls_role { LS_ROLE_RUNTIME, LS_ROLE_DEPENDENCY, LS_ROLE_APPLICATION, LS_ROLE_COUNT };

/* `scripted` says that the loop is Node's, whose native code is never the application. */
enum ls_role ls_frame_role(const struct ls_frame *frame, bool scripted);

/* npm allows a name 214 characters. */
struct ls_package {
    char name[215];
};

/* The npm package that holds the frame's file or addon, such as "@scope/name"; or empty. */
struct ls_package ls_frame_package(const struct ls_frame *frame);

/* The same, or else the package that made the bundle which it is in. */
struct ls_package ls_frame_family(const struct ls_frame *frame);

const char *ls_role_name(enum ls_role role);

/* Whether the frame runs the loop, so that its callers are on every stack and explain nothing. */
bool ls_frame_runs_loop(const struct ls_frame *frame);

#endif
