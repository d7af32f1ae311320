/* Decides which files may be read on behalf of a user, and opens them. A probed program chooses the
 * names in its frames, so it must not be able to make us read what it could not, nor make us wait.
 *
 * A file is opened only if it is regular and both we and the user could read it. Of the user's
 * groups only the primary one counts. Rights belong to the thread that lowered them. */
#ifndef LS_USER_FILE_H
#define LS_USER_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "core/base.h"

/* A user whose group is unknown may or may not be in a file's, and must be let in either way. */
#define LS_GROUP_UNKNOWN ((gid_t)-1)

struct ls_rights {
    uid_t owner;
    gid_t group;
    bool lowered; /* The rest is what to restore. */
    int group_count;
    gid_t *groups;
};

/* As root, gives this thread the file rights of `owner` and `group` alone, until the restore. Where
 * that cannot be done, opening goes by the mode bits of the file and its folders as well. */
void ls_rights_lower(struct ls_rights *rights, uid_t owner, gid_t group);
void ls_rights_restore(struct ls_rights *rights);

/* From now on, for all threads, every path below is looked up under the directory `root`, as a
 * process in a container would; no link leads out of it. `program` stands in for the file at
 * `program_path`, which may have been replaced since. The descriptors stay the caller's. */
void ls_files_enter(int root, int program, const char *program_path);

/* Opens a directory there, with O_PATH. Returns -1 and sets errno on failure. */
int ls_folder_open(const char *path);

/* One version of a file. All zero for anything but a regular file. */
struct ls_stamp {
    uint64_t device, inode, size, modified_ns, changed_ns;
};

struct ls_stamp ls_file_stamp(const char *path);
bool ls_stamp_equal(const struct ls_stamp *a, const struct ls_stamp *b);

/* When the file was last written, replaced, linked or given other rights. Unlike the modification
 * time alone, a copy cannot keep this. */
static inline uint64_t ls_stamp_touched_ns(const struct ls_stamp *stamp) {
    return LS_MAX(stamp->modified_ns, stamp->changed_ns);
}

/* Returns a descriptor of a regular file, or a negative errno. */
int ls_file_open(const struct ls_rights *rights, const char *path, struct ls_stamp *stamp);

/* Returns a whole file for the caller to free, or NULL if it is unreadable or over `most` bytes. */
char *ls_file_read(const struct ls_rights *rights, const char *path, size_t most, size_t *size);

/* Where an open file is, with all links followed. */
bool ls_file_real_path(int fd, char path[PATH_MAX]);

#endif
