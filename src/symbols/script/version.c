#include "symbols/script/version.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "core/clock.h"

/* What a loader may add without moving a line: a function around the script, or a comment with its
 * URL. In UTF-16 units, without the URL. */
enum { WRAPPER_UNITS = 256 };

bool ls_version_is_untouched(const struct ls_capture *capture, const struct ls_stamp *stamp) {
    return capture->start_wall_ns == 0 || ls_stamp_touched_ns(stamp) <= capture->start_wall_ns;
}

/* A daemon in a sidecar has its own copy of the image, which may have been unpacked after the
 * program started. Its files then have old modification times and new change times, as after a
 * deploy. But they were in place before the daemon started. */
bool ls_version_is_settled(const struct ls_capture *capture, const struct ls_stamp *stamp) {
    return ls_version_is_untouched(capture, stamp) ||
           (stamp->modified_ns <= capture->start_wall_ns &&
            stamp->changed_ns <= capture->collector_start_wall_ns);
}

/* A deploy that renames a folder or turns a link leaves the files' own times alone. Renaming moves
 * a folder's change time past its modification time, while adding an entry to it sets both. */
static bool folder_was_swapped(const char *path, uint64_t since_ns) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof(folder), "%s", path);
    struct stat status;
    for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
        *slash = '\0';
        if (lstat(folder, &status) < 0)
            return false;
        uint64_t changed_ns = ls_timespec_ns(&status.st_ctim);
        if (changed_ns > since_ns &&
            (S_ISLNK(status.st_mode) || changed_ns > ls_timespec_ns(&status.st_mtim)))
            return true;
    }
    return false;
}

enum ls_version ls_version_of(const struct ls_capture *capture, const char *path,
                              const struct ls_script_file *file, struct ls_script_text ran) {
    if (capture->start_wall_ns == 0 || ran.fingerprint == file->text.fingerprint)
        return LS_VERSION_SAME;
    bool untouched = ls_version_is_untouched(capture, &file->stamp);
    if (ran.length == 0)
        return untouched ? LS_VERSION_SAME : LS_VERSION_UNKNOWN;

    uint64_t own = file->text.length;
    if (ran.length - own <= file->has_mark || ran.length + file->shebang_length == own) {
        if (!untouched && ran.fingerprint && ran.length >= own)
            return LS_VERSION_OTHER;
        return ls_version_is_settled(capture, &file->stamp) ? LS_VERSION_SAME : LS_VERSION_LIKELY;
    }

    /* Either this is another file, or the program changed it in memory. */
    bool wrapped = ran.length > own && ran.length <= own + WRAPPER_UNITS + strlen(path);
    if (!untouched || folder_was_swapped(path, capture->start_wall_ns))
        return LS_VERSION_OTHER;
    return wrapped ? LS_VERSION_SAME : LS_VERSION_UNKNOWN;
}
