#include "probe/sampler/rhythm.h"

/* By default a short run is sampled often enough to rank its functions within seconds. Once there
 * are enough samples for that, a server's minutes will do as well at a quarter of the cost. */
enum { EARLY_HZ = 19, EARLY_SAMPLES = 500, LATER_HZ = 5 };

/* A watchdog that is awake is seldom later than this. */
#define LATE_NS (10 * LS_MS)

uint64_t ls_rhythm_period_ns(const struct ls_rhythm *rhythm) {
    return LS_SECOND / (rhythm->hz                      ? rhythm->hz
                        : rhythm->count < EARLY_SAMPLES ? EARLY_HZ
                                                        : LATER_HZ);
}

/* Each instant of this rhythm that finds the loop busy gets a sample taken just then. One that
 * waited for a stall's rhythm could fall in the next stretch, and would charge the end of one
 * callback to the start of another. */
bool ls_rhythm_is_due(struct ls_rhythm *rhythm, uint64_t now, uint64_t busy_since_ns) {
    if (now < rhythm->due_ns)
        return false;
    /* A parked watchdog is woken by the start of work, which is no random instant. So the rhythm
     * goes on from where it would have been. */
    uint64_t period_ns = ls_rhythm_period_ns(rhythm);
    bool slept_through =
        now - rhythm->due_ns > LS_MIN(period_ns, LATE_NS) && busy_since_ns > rhythm->due_ns;
    uint64_t weight_ns = LS_MIN(now - rhythm->last_ns, 2 * period_ns);
    rhythm->due_ns = now + (slept_through ? (ls_hash_word(0, now) >> 16) % period_ns
                                          : ls_jittered(period_ns, now));
    rhythm->last_ns = slept_through ? rhythm->due_ns - period_ns : now;
    if (!busy_since_ns || slept_through)
        return false;
    struct ls_owed *owed = rhythm->owed;
    if (owed[1].ns)
        owed[0] = (struct ls_owed){owed[0].ns + owed[1].ns, owed[1].since_ns};
    owed[1] = (struct ls_owed){weight_ns, now};
    rhythm->count++;
    return true;
}

uint64_t ls_rhythm_take(struct ls_rhythm *rhythm, uint64_t time_ns) {
    uint64_t ns = 0;
    for (size_t i = 0; i < LS_COUNTOF(rhythm->owed); i++) {
        if (time_ns >= rhythm->owed[i].since_ns) {
            ns += rhythm->owed[i].ns;
            rhythm->owed[i].ns = 0;
        }
    }
    return ns;
}
