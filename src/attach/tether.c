#include "attach/tether.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attach/hold.h"
#include "attach/proc.h"
#include "core/attachment.h"
#include "core/clock.h"
#include "core/spool.h"
#include "core/user-file.h"
#include "launch/files.h"
#include "launch/probes.h"

/* How long to wait for the main loop to turn; for the thread to finish a call; and for the loops to
 * enter or leave, each of which takes a few milliseconds of a CPU. */
#define TURN_NS LS_SECOND
#define CALL_NS (2 * LS_SECOND)
#define CROSSING_NS (500 * LS_MS)
#define STEP_NS LS_MS

static bool pause_until(const struct ls_tether *tether, uint64_t until_ns) {
    nanosleep(&(struct timespec){.tv_nsec = STEP_NS}, NULL);
    return ls_monotonic_ns() < until_ns && ls_subject_is_alive(tether->subject);
}

/* All zero if it cannot be read. */
static struct ls_attachment read_state(const struct ls_tether *tether) {
    struct ls_attachment state = {0};
    if (tether->state)
        ls_target_read(&tether->subject->target, tether->state, &state, sizeof(state));
    return state;
}

static bool has_loop(const struct ls_attachment *state, uint64_t loop) {
    for (size_t i = 0; i < LS_COUNTOF(state->loops); i++) {
        if (loop ? state->loops[i] == loop : state->loops[i] != 0)
            return true;
    }
    return false;
}

bool ls_tether_has_entered(void *tether, uint64_t loop) {
    struct ls_attachment state = read_state(tether);
    return state.is_recording && has_loop(&state, loop);
}

/* Returns whether it has left, as far as it can. */
static bool await_leaving(const struct ls_tether *tether, uint64_t patience_ns) {
    for (uint64_t until_ns = ls_monotonic_ns() + patience_ns;;) {
        struct ls_attachment state = read_state(tether);
        if (!state.is_leased && !state.is_recording && !has_loop(&state, 0))
            return true;
        if (!pause_until(tether, until_ns))
            return false;
    }
}

static bool is_polling(const struct ls_subject *subject, pid_t tid, int poll_fd) {
    struct ls_thread_status status;
    return ls_proc_examine(subject->tasks, tid, &status) &&
           ls_call_is_poll(status.syscall, status.arguments[0],
                           poll_fd < 0 ? (int)status.arguments[0] : poll_fd);
}

bool ls_tether_has_turned(const struct ls_tether *tether) {
    struct ls_loop_reading reading;
    return ls_loop_read(tether->subject, &tether->main, &reading) &&
           (reading.progress != tether->first.progress ||
            is_polling(tether->subject, tether->main.tid, reading.poll_fd));
}

/* A process that has only just been started has no loop yet. */
static bool find_main_loop(struct ls_tether *tether) {
    struct ls_subject *subject = tether->subject;
    while (!ls_loop_site_find(subject, subject->pid, &tether->main) ||
           !ls_loop_read(subject, &tether->main, &tether->first)) {
        if (!ls_subject_wait_if_young(subject))
            return false;
    }
    return true;
}

/* To follow a stuck thread from call to call, in the hope of a poll, would only slow it. */
static bool await_turn(const struct ls_tether *tether) {
    uint64_t until_ns = LS_MIN(ls_monotonic_ns(), tether->first.time_ns) + TURN_NS;
    while (!ls_tether_has_turned(tether)) {
        if (!pause_until(tether, until_ns))
            return false;
    }
    return true;
}

int ls_tether_open(struct ls_tether *tether, struct ls_subject *subject, struct ls_error *why) {
    *tether = (struct ls_tether){
        subject, .state = ls_subject_symbol(subject, LS_ATTACH_STATE, NULL), .lease = -1};
    if (!subject->is_node)
        return ls_fail(why, -ENOTSUP, "only Node can be entered once it has started");
    if (!find_main_loop(tether))
        return ls_fail(why, -ENOTSUP, "its main thread is not running Node's loop");
    if (tether->state && read_state(tether).version != LS_ATTACH_VERSION)
        return ls_fail(why, -ENOTSUP, "it holds the probe of another version of loopscope");
    const char *obstacle = ls_injector_open(&tether->injector, subject, tether->first.poll_fd);
    tether->is_stuck = !await_turn(tether);
    if (obstacle)
        return ls_fail(why, -ENOTSUP, "%s", obstacle);
    return tether->is_stuck ? ls_fail(why, -ETIMEDOUT, "its loop is not turning") : 0;
}

static int explain_injection(struct ls_tether *tether, int rc, struct ls_error *why) {
    tether->is_stuck = rc == -ETIMEDOUT;
    return tether->is_stuck
               ? ls_fail(why, rc, "its loop is not turning")
               : ls_fail(why, -EIO, "it could not be made to load the probe: %s", strerror(-rc));
}

/* The debugging information, which is most of the file, follows what is loaded. */
static size_t loaded_size(const char *bytes, size_t size) {
    const Elf64_Ehdr *header = (const void *)bytes;
    size_t end = 0;
    if (size < sizeof(*header) || header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > size)
        return size;
    for (size_t i = 0; i < header->e_phnum; i++) {
        const Elf64_Phdr *segment = (const Elf64_Phdr *)(bytes + header->e_phoff) + i;
        end = LS_MAX(end, segment->p_offset + segment->p_filesz);
    }
    return LS_MIN(end, size);
}

static int load(struct ls_tether *tether, struct ls_error *why) {
    enum { MOST_PROBE_BYTES = 64 << 20 };
    struct ls_subject *subject = tether->subject;
    char path[PATH_MAX], *bytes = NULL;
    int rc = ls_probes_path(LS_PROBE_PRELOAD, path, why);
    ssize_t size = rc < 0 ? 0 : ls_proc_read_all(AT_FDCWD, path, MOST_PROBE_BYTES, &bytes);
    if (rc == 0 &&
        (size <= 0 || !memmem(bytes, (size_t)size, LS_ATTACH_STATE, sizeof(LS_ATTACH_STATE))))
        rc = ls_fail(why, -ENOTSUP, "loopscope was built without its Node probe");
    if (rc == 0 &&
        (rc = ls_inject_library(&tether->injector, bytes, loaded_size(bytes, (size_t)size))) < 0)
        rc = explain_injection(tether, rc, why);
    free(bytes);
    if (rc < 0)
        return rc;

    /* The thread is back at its poll only when dlopen has returned. */
    rc = ls_inject_call(&tether->injector, tether->injector.getpid, "", 1);
    if (rc < 0)
        return explain_injection(tether, rc, why);
    ls_subject_read_maps(subject);
    tether->state = ls_subject_symbol(subject, LS_ATTACH_STATE, NULL);
    return tether->state
               ? 0
               : ls_fail(why, -EIO,
                         "it could not load the probe: its glibc may be older than the one that "
                         "loopscope was built with, or a security policy may forbid it");
}

static int call_entry(struct ls_tether *tether, const char *settings, size_t size,
                      struct ls_error *why) {
    static const char *const reasons[] = {
        [LS_ATTACH_BUSY] = "it is being recorded already",
        [LS_ATTACH_UNTESTED] = "the probe is not tested with this version of Node",
        [LS_ATTACH_NO_SPOOL] = "it may not write to the spool",
        [LS_ATTACH_FAILED] = "the probe could not start in it",
    };
    struct ls_attachment before = read_state(tether), state;
    int rc =
        ls_inject_call(&tether->injector, ls_subject_symbol(tether->subject, LS_ATTACH_ENTRY, NULL),
                       settings, size);
    if (rc < 0)
        return explain_injection(tether, rc, why);
    for (uint64_t until_ns = ls_monotonic_ns() + CALL_NS;
         (state = read_state(tether)).calls == before.calls;) {
        if (!pause_until(tether, until_ns))
            return ls_fail(why, -EIO, "the probe did not answer");
    }
    if (state.result == LS_ATTACH_DONE)
        return 0;
    return ls_fail(why, state.result == LS_ATTACH_BUSY ? -EEXIST : -EIO, "%s",
                   reasons[LS_MIN(state.result, (uint32_t)LS_ATTACH_FAILED)]);
}

/* A worker enters at its next poll, which an idle one must be woken for. */
static void await_entering(struct ls_tether *tether) {
    struct ls_subject *subject = tether->subject;
    struct ls_proc_ids tids = ls_proc_list(subject->tasks);
    uint64_t loops[LS_ATTACH_MOST_LOOPS] = {tether->main.loop};
    size_t count = 1;
    for (const pid_t *tid = NULL;
         count < LS_COUNTOF(loops) && (tid = LS_ARRAY_NEXT(tids.list, tid));) {
        struct ls_loop_site site;
        if (*tid == subject->pid || !ls_loop_site_find(subject, *tid, &site))
            continue;
        loops[count++] = site.loop;
        if (is_polling(subject, *tid, -1))
            ls_hold_thread(&(struct ls_hold){*tid, .patience_ns = CROSSING_NS, .wakes = true});
    }
    free(tids.list.items);
    uint64_t until_ns = ls_monotonic_ns() + CROSSING_NS;
    for (size_t i = 0; i < count; i++) {
        while (!ls_tether_has_entered(tether, loops[i]) && pause_until(tether, until_ns))
            continue;
    }
}

/* It is named like a draft, which a collector clears away should we be killed just now. */
static int make_lease(struct ls_tether *tether, const char *folder, const char *name,
                      struct ls_error *why) {
    char path[PATH_MAX];
    struct ls_rights rights;
    ls_rights_lower(&rights, tether->subject->owner, tether->subject->group);
    tether->lease = ls_path_format(path, "%s/%s", folder, name)
                        ? open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400)
                        : -1;
    int rc = tether->lease < 0 || fchmod(tether->lease, 0400) < 0 ||
                     flock(tether->lease, LOCK_EX | LOCK_NB) < 0
                 ? ls_fail(why, -EIO, "it may not write to the spool: %s", strerror(errno))
                 : 0;
    ls_rights_restore(&rights);
    return rc;
}

/* Two commands at once would each load a probe. Returns a descriptor to close, or -1. */
static int take_turn(struct ls_tether *tether) {
    int fd = openat(tether->subject->folder, ".", O_RDONLY | O_CLOEXEC);
    for (uint64_t until_ns = ls_monotonic_ns() + 2 * CALL_NS; flock(fd, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK || !pause_until(tether, until_ns)) {
            close(fd);
            return -1;
        }
    }
    if (!tether->state && ls_subject_read_maps(tether->subject) == 0)
        tether->state = ls_subject_symbol(tether->subject, LS_ATTACH_STATE, NULL);
    return fd;
}

int ls_tether_begin(struct ls_tether *tether, struct ls_probe_settings settings,
                    const char *our_spool, struct ls_error *why) {
    char block[LS_SETTINGS_BYTES], name[64], path[PATH_MAX];
    snprintf(name, sizeof(name), "%d-%llx" LS_DRAFT_SUFFIX, getpid(),
             (unsigned long long)ls_wall_ns());
    ls_path_format(path, "%s/%s", settings.spool, name);
    int rc = ls_settings_for(tether->subject, settings, our_spool ? path : NULL, block, why);
    if (rc == 0 && our_spool)
        rc = make_lease(tether, our_spool, name, why);
    int turn = take_turn(tether);
    if (rc == 0 && turn < 0)
        rc = ls_fail(why, -EBUSY, "another `attach` is entering it");
    /* The last `attach` may have been killed only a moment ago. */
    await_leaving(tether, CROSSING_NS);
    if (rc == 0 && !tether->state)
        rc = load(tether, why);
    if (rc == 0)
        rc = call_entry(tether, block, sizeof(block), why);
    if (turn >= 0)
        close(turn);
    if (our_spool && ls_path_format(path, "%s/%s", our_spool, name))
        unlink(path);
    if (rc == 0) {
        await_entering(tether);
    } else if (tether->lease >= 0) {
        close(tether->lease);
        tether->lease = -1;
    }
    return rc;
}

int ls_tether_end(struct ls_tether *tether, struct ls_error *why) {
    if (!read_state(tether).is_recording)
        return ls_fail(why, -ENOENT, "`attach --spool` has not handed it to a daemon");
    int rc = call_entry(tether, "", 1, why);
    if (rc == 0)
        await_leaving(tether, CROSSING_NS);
    return rc == -EEXIST
               ? ls_fail(why, rc, "another `attach` is recording it, and ends with Ctrl-C")
               : rc;
}

void ls_tether_close(struct ls_tether *tether) {
    if (tether->lease < 0)
        return;
    close(tether->lease);
    tether->lease = -1;
    for (uint64_t until_ns = ls_monotonic_ns() + CALL_NS;
         read_state(tether).is_leased && pause_until(tether, until_ns);)
        continue;
}
