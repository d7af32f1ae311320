/* Judges whether a file on disk is the one that a program loaded. A deploy can replace it while the
 * program runs, and keep its modification time. */
#ifndef LS_SYMBOLS_VERSION_H
#define LS_SYMBOLS_VERSION_H

#include "core/user-file.h"
#include "symbols/capture.h"

/* In rising order of doubt. */
enum ls_version {
    LS_VERSION_SAME,
    LS_VERSION_LIKELY,  /* Touched since the loop started, but as long as what ran. */
    LS_VERSION_UNKNOWN, /* Only the function at a frame's position can speak for it. */
    LS_VERSION_OTHER,
};

/* Lengths are in UTF-16 units. */
struct ls_script_text {
    uint64_t length;      /* Without a byte order mark. 0 when unknown. */
    uint32_t fingerprint; /* LS_FINGERPRINT_NONE when unknown. */
};

struct ls_script_file {
    struct ls_stamp stamp;
    struct ls_script_text text;
    bool has_mark;           /* Of byte order, which only some loaders take off. */
    uint64_t shebang_length; /* Old ones take that off too. */
};

/* Whether nothing has happened to a file since the loop started. */
bool ls_version_is_untouched(const struct ls_capture *capture, const struct ls_stamp *stamp);

/* The same, but it lets a file pass that may be a copy from the program's own image. */
bool ls_version_is_settled(const struct ls_capture *capture, const struct ls_stamp *stamp);

/* `ran` is what the probe told of the script. */
enum ls_version ls_version_of(const struct ls_capture *capture, const char *path,
                              const struct ls_script_file *file, struct ls_script_text ran);

#endif
