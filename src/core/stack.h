/* A stack after symbolization: what the store keeps and queries read. */
#ifndef LS_STACK_H
#define LS_STACK_H

#include "core/base.h"

/* The numbers are part of the segment and database formats. */
enum ls_frame_kind {
    LS_FRAME_JS,
    LS_FRAME_NATIVE,
    LS_FRAME_TASK,      /* The libloopscope task that was running. Follows its native frames. */
    LS_FRAME_QUEUED_BY, /* The task that queued it. Follows the task. */
    LS_FRAME_POOL_JOB,  /* A kind of job that filled the thread pool. The stack's only frame. */
    LS_FRAME_OMITTED,   /* Stands for frames cut from the middle of a deep stack. */
    /* A script's function that is not on the stack, but waits for the job that is. These come last.
     */
    LS_FRAME_AWAITER,
    LS_FRAME_LIKELY_AWAITER, /* Found through a variable, not through V8's own links. */
    LS_FRAME_KIND_COUNT,
};

static inline bool ls_frame_is_awaiter(unsigned kind) {
    return kind == LS_FRAME_AWAITER || kind == LS_FRAME_LIKELY_AWAITER;
}

static inline bool ls_frame_is_script(unsigned kind) {
    return kind == LS_FRAME_JS || ls_frame_is_awaiter(kind);
}

enum {
    LS_STACK_MOST_FRAMES = 256,
    LS_FRAME_MOST_NAME = 512,  /* Bytes. */
    LS_FRAME_MOST_PATH = 1024, /* Bytes. */
};

/* What a sample shows of start-up. The numbers are part of the database format. */
enum ls_sample_sign {
    LS_SIGN_NONE,
    LS_SIGN_LOADING, /* Node's module loader is on the stack. */
    LS_SIGN_RUNNING, /* The program's own code is, without the loader. */
};

/* Strings are valid UTF-8, never NULL, and empty when unknown. */
struct ls_frame {
    enum ls_frame_kind kind;
    const char *function;
    const char *file;     /* A path, not a URL; `node:...` for Node's own scripts. */
    const char *module;   /* The executable or library of a native frame. */
    uint32_t line;        /* From 1; 0 when unknown. */
    uint32_t column;      /* From 1; 0 when unknown. */
    bool approximate;     /* Only the function is known, and the line is a guess. */
    bool ignored;         /* Its source map lists the file as third-party code. */
    uint32_t fingerprint; /* Of the file's text as it ran; see core/fingerprint.h. */
};

struct ls_stack {
    size_t count;
    struct ls_frame frames[LS_STACK_MOST_FRAMES]; /* Innermost first. */
};

#endif
