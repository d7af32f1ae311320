/* Stands in front of the few calls to libc that the watchdog or its signal could upset. */
#ifndef LS_LIBC_CALLS_H
#define LS_LIBC_CALLS_H

/* For the library's constructor: later, the caller may be a signal handler or a forked child, where
 * dlsym is not safe. */
void ls_libc_calls_find(void);

#endif
