#include "probe/host/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "probe/host/file.h"

enum { SMALLEST_PAGE = 4096 };

static bool direct_reads_are_denied;

static LS_THREAD_LOCAL struct {
    bool allowed, open;
    int fds[2];
} kept_pipe;

/* The kernel fails a write from memory that cannot be read, and seccomp profiles allow pipes. */
static size_t read_through_pipe(uintptr_t address, char *into, size_t size) {
    int own_fds[2] = {-1, -1}, *fds = kept_pipe.allowed ? kept_pipe.fds : own_fds;
    if (!kept_pipe.open && pipe2(fds, O_CLOEXEC | O_NONBLOCK) < 0)
        return 0;
    kept_pipe.open = kept_pipe.allowed;
    size_t copied = 0;
    while (copied < size) {
        size_t piece = LS_MIN(size - copied, SMALLEST_PAGE - (address + copied) % SMALLEST_PAGE);
        if (syscall(SYS_write, fds[1], address + copied, piece) <= 0 ||
            ls_raw_read(fds[0], into + copied, piece) != (ssize_t)piece)
            break;
        copied += piece;
    }
    for (int i = 0; i < 2 && !kept_pipe.open; i++)
        ls_raw_close(fds[i]);
    return copied;
}

/* The calls are raw, so that they are no cancellation points and no sanitizer checks the address.
 */
size_t ls_peek(uintptr_t address, void *into, size_t size) {
    if (!LS_LOAD(direct_reads_are_denied)) {
        struct iovec local = {into, size}, remote = {(void *)address, size};
        /* By thread id: the process id stops working once the main thread has exited. */
        long copied = syscall(SYS_process_vm_readv, gettid(), &local, 1UL, &remote, 1UL, 0UL);
        if (copied >= 0 || errno == EFAULT || errno == ENOMEM)
            return copied < 0 ? 0 : (size_t)copied;
        LS_STORE(direct_reads_are_denied, true);
    }
    return read_through_pipe(address, into, size);
}

bool ls_peek_works(void) {
    static const uint64_t known = 1;
    return ls_peek_word((uintptr_t)&known) == known;
}

void ls_peek_may_keep_descriptors(void) {
    kept_pipe.allowed = true;
}

uint64_t ls_peek_word(uintptr_t address) {
    uint64_t word = 0;
    return ls_peek(address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

static size_t read_self(void *object LS_UNUSED, uint64_t address, void *into, size_t size) {
    return ls_peek(address, into, size);
}

static uint64_t find_symbol(void *object, const char *name) {
    return (uintptr_t)ls_object_symbol(object, name);
}

struct ls_target ls_peek_target(struct ls_object *object) {
    return (struct ls_target){read_self, find_symbol, object};
}

size_t ls_peek_file(const char *path, char *text, size_t size) {
    size_t length = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        ssize_t got;
        while (length + 1 < size && (got = read(fd, text + length, size - 1 - length)) > 0)
            length += (size_t)got;
        close(fd);
    }
    text[length] = '\0';
    return length;
}
