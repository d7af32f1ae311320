#include "session/dump.h"

#include <errno.h>

#include "attach/observer.h"
#include "attach/settings.h"
#include "collector/collector.h"
#include "core/clock.h"
#include "core/spool.h"
#include "launch/files.h"
#include "launch/private-spool.h"
#include "store/write.h"
#include "symbols/symbols.h"

/* Long enough to tell a stall from a turn, in a loop that has only just begun one. */
#define WINDOW_NS (LS_THRESHOLD_DEFAULT_NS + 5 * LS_MS)
/* Reading Node's symbols for the first sample can take most of that, so it lasts until there have
 * been this many looks, or as long again. */
enum { LEAST_LOOKS = 9 };

struct sightings {
    LS_ARRAY(struct ls_thread_sighting) list;
};

static int observe(struct ls_subject *subject, struct ls_symbols *symbols,
                   struct sightings *sightings, struct ls_error *err) {
    struct ls_observer *observer;
    int rc = ls_observer_open(
        &(struct ls_observer_options){subject, symbols, "", .samples_all_work = true}, &observer,
        err);
    if (rc < 0)
        return rc;
    uint64_t began_ns = ls_monotonic_ns();
    for (unsigned looks = 1;; looks++) {
        uint64_t age_ns = ls_monotonic_ns() - began_ns;
        struct timespec due = ls_ns_timespec(ls_observer_step(observer));
        if (age_ns >= (looks < LEAST_LOOKS ? 2 : 1) * WINDOW_NS || !ls_observer_count(observer))
            break;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    for (size_t i = 0; rc == 0 && i < ls_observer_count(observer); i++) {
        if (!LS_ARRAY_PUSH(sightings->list, ls_observer_sighting(observer, i)))
            rc = ls_fail(err, -ENOMEM, "out of memory");
    }
    ls_observer_close(observer);
    return rc;
}

static int collect(struct ls_store *store, struct ls_symbols *symbols, const char *spool,
                   uint64_t start_ns, int64_t *run, struct ls_error *err) {
    struct ls_collector *collector = NULL;
    ls_store_begin(store, LS_STORE_WRITE);
    *run = ls_store_open_run(store, "dump", "", spool, start_ns);
    int rc = ls_store_end(store, err);
    if (rc == 0)
        rc = ls_collector_open(
            &(struct ls_collector_options){store, *run, .spool = spool, .symbols = symbols},
            &collector, err);
    if (rc == 0)
        rc = ls_collector_pass(collector, LS_PASS_LAST, ls_clock_offset_ns(), err);
    ls_collector_close(collector);
    return rc;
}

int ls_dump_take(struct ls_subject *subject, struct ls_dump *dump, struct ls_error *err) {
    struct ls_private_spool spool;
    struct ls_store *store = NULL;
    struct sightings sightings = {0};
    struct ls_symbols *symbols = ls_symbols_new();
    char db[PATH_MAX];
    int64_t run = 0;
    int rc = ls_private_spool_create(&spool, err);
    if (rc == 0)
        rc = ls_settings_adopt(
            subject,
            (struct ls_probe_settings){spool.path, .threshold_ns = LS_THRESHOLD_DEFAULT_NS}, err);
    if (rc == 0)
        rc = observe(subject, symbols, &sightings, err);
    if (rc == 0 && ls_path_format(db, "%s/dump.db", spool.home))
        rc = ls_store_open(db, LS_STORE_WRITE, &store, err);
    if (rc == 0)
        rc = collect(store, symbols, spool.path, subject->born_wall_ns, &run, err);
    if (rc == 0)
        rc = ls_dump_read(store, run, sightings.list.items, sightings.list.count, dump, err);
    free(sightings.list.items);
    ls_symbols_free(symbols);
    ls_store_close(store);
    ls_private_spool_remove(&spool);
    return rc;
}
