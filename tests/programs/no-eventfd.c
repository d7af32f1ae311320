/* Preloaded, it makes the probe's self-test fail: the test's eventfd is the only one in Node that
 * is not non-blocking. */
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int eventfd(unsigned count, int flags) {
    if (flags & EFD_NONBLOCK)
        return (int)syscall(SYS_eventfd2, count, flags);
    errno = ENOSYS;
    return -1;
}
