#include "recorder/peek.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

size_t ls_peek(uintptr_t address, void *into, size_t size) {
    struct iovec local = {into, size}, remote = {(void *)address, size};
    /* By thread id: the process id stops working once the main thread has exited. */
    ssize_t copied = process_vm_readv(gettid(), &local, 1, &remote, 1, 0);
    return copied < 0 ? 0 : (size_t)copied;
}

uint64_t ls_peek_word(uintptr_t address) {
    uint64_t word;
    return ls_peek(address, &word, sizeof(word)) == sizeof(word) ? word : 0;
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
