#include "probe/preload/libc-calls.h"

#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "probe/sampler/watchdog.h"

#define EXPORT __attribute__((visibility("default")))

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
#define NAMESPACE_CALLS(X) \
    X(unshare, (int flags), (flags)) \
    X(setns, (int fd, int type), (fd, type))
#define ALL_CALLS(X) SET_ID_CALLS(X) NAMESPACE_CALLS(X) X(sigaltstack, , )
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
    EXPORT int name parameters {                                                                   \
        ls_watchdog_leave_if_rights_differ();                                                      \
        return NEXT(name) arguments;                                                               \
    }
SET_ID_CALLS(WRAP_SET_ID)

/* Some namespaces are open only to a process with one thread. */
#define WRAP_NAMESPACE(name, parameters, arguments)                                                \
    EXPORT int name parameters {                                                                   \
        int rc = NEXT(name) arguments;                                                             \
        return rc < 0 && errno == EINVAL && ls_watchdog_leave() ? NEXT(name) arguments : rc;       \
    }
NAMESPACE_CALLS(WRAP_NAMESPACE)

/* NOLINTEND(bugprone-macro-parentheses) */

EXPORT int sigaltstack(const stack_t *stack, stack_t *before) {
    bool held = stack && ls_watchdog_hold_signals();
    int rc = NEXT(sigaltstack)(stack, before);
    if (held)
        ls_watchdog_resume_signals();
    return rc;
}
