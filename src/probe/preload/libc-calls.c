#include "probe/preload/libc-calls.h"

#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "probe/sampler/watchdog.h"

/* clang-format off */
#define SET_ID_CALLS(X) \
    X(setuid, (uid_t user), (user)) \
    X(setgid, (gid_t group), (group)) \
    X(seteuid, (uid_t user), (user)) \
    X(setegid, (gid_t group), (group)) \
    X(setreuid, (uid_t real, uid_t effective), (real, effective)) \
    X(setregid, (gid_t real, gid_t effective), (real, effective)) \
    X(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved)) \
    X(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved)) \
    X(setgroups, (size_t count, const gid_t *groups), (count, groups)) \
    X(initgroups, (const char *user, gid_t group), (user, group))
#define ALL_CALLS(X) SET_ID_CALLS(X) X(unshare, , ) X(setns, , ) X(sigaltstack, , )
/* clang-format on */

/* Another library's constructor may call one before ours has run. */
#define DEFINE_NEXT(name, parameters, arguments)                                                   \
    static __typeof__(name) *next_##name(void) {                                                   \
        static __typeof__(name) *next;                                                             \
        if (!LS_LOAD(next))                                                                        \
            LS_STORE(next, dlsym(RTLD_NEXT, #name));                                               \
        return LS_LOAD(next);                                                                      \
    }
ALL_CALLS(DEFINE_NEXT)

#define NEXT(name) next_##name()

void ls_libc_calls_find(void) {
#define FIND(name, parameters, arguments) NEXT(name);
    ALL_CALLS(FIND)
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments come with their own. */

/* glibc has every thread make these calls, and aborts if one of them gets another
 * result. That happens once a program has changed its own thread's capabilities, as with
 * PR_SET_KEEPCAPS. */
#define WRAP_SET_ID(name, parameters, arguments)                                                   \
    LS_EXPORT int name parameters {                                                                \
        ls_watchdog_leave_if_rights_differ();                                                      \
        return NEXT(name) arguments;                                                               \
    }
SET_ID_CALLS(WRAP_SET_ID)

/* NOLINTEND(bugprone-macro-parentheses) */

/* Some namespaces are open only to a process with one thread. */
static int enter_namespace(int (*call)(const int *), const int *arguments) {
    int old_errno = errno, rc = call(arguments);
    bool is_crowded = rc < 0 && (errno == EINVAL || errno == EUSERS);
    return is_crowded ? ls_watchdog_retry_alone(call, arguments, old_errno) : rc;
}

static int call_unshare(const int *arguments) {
    return NEXT(unshare)(arguments[0]);
}

static int call_setns(const int *arguments) {
    return NEXT(setns)(arguments[0], arguments[1]);
}

LS_EXPORT int unshare(int flags) {
    return enter_namespace(call_unshare, &flags);
}

LS_EXPORT int setns(int fd, int type) {
    return enter_namespace(call_setns, (int[]){fd, type});
}

/* ThreadSanitizer calls this before code that was built with it may run. It gets no signals anyway.
 */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if !__has_feature(thread_sanitizer)
LS_EXPORT int sigaltstack(const stack_t *stack, stack_t *before) {
    return ls_watchdog_set_signal_stack(NEXT(sigaltstack), stack, before);
}
#endif
