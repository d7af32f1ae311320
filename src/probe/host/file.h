/* The watchdog's files, by system call. Its descriptors are in a table of its own, and a tool that
 * stands in for libc, as ThreadSanitizer does, would take them for the program's of those numbers.
 */
#ifndef LS_PROBE_FILE_H
#define LS_PROBE_FILE_H

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int ls_raw_open(const char *path) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

static inline ssize_t ls_raw_read(int fd, void *bytes, size_t size) {
    return syscall(SYS_read, fd, bytes, size);
}

static inline ssize_t ls_raw_read_from_start(int fd, void *bytes, size_t size) {
    return syscall(SYS_pread64, fd, bytes, size, 0L);
}

static inline void ls_raw_close(int fd) {
    syscall(SYS_close, fd);
}

#endif
