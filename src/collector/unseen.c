#include "collector/unseen.h"

/* A long stall moves on from one loop to the next, and old counts would outvote the new. So they
 * start afresh this often. */
#define MOST_SIGHTINGS 64
#define LEAST_SIGHTINGS 2 /* One could be chance. */
/* A function that runs for over half of the time should serve about as large a share of the
 * interrupts. To serve under a quarter of them is no chance. */
#define RUNNING_PARTS 2
#define SERVING_PARTS 4
/* A sample at `sample_hz` names no stall. It is taken for the last one's if it follows as soon as
 * that stall's own samples can. */
#define SAME_STALL_NS (250 * LS_MS)

/* NULL for no function, or when the table is full. */
static struct ls_unseen_function *entry_for(struct ls_unseen *unseen, uint64_t number) {
    for (size_t i = 0; number && i < LS_COUNTOF(unseen->functions); i++) {
        struct ls_unseen_function *entry = &unseen->functions[i];
        if (!entry->number)
            entry->number = number;
        if (entry->number == number)
            return entry;
    }
    return NULL;
}

static void count(struct ls_unseen *unseen, const struct ls_sample *sample) {
    if (sample->stall_id != unseen->stall_id || unseen->sightings >= MOST_SIGHTINGS)
        *unseen = (struct ls_unseen){.stall_id = sample->stall_id};
    unseen->last_ns = sample->time_ns;
    struct ls_unseen_function *entry;
    unseen->sightings += sample->witnessed != 0;
    if (sample->witnessed && (entry = entry_for(unseen, sample->running))) {
        entry->name = sample->running_name;
        entry->sightings++;
    }
    unseen->answers += sample->answered != 0;
    if (sample->answered && (entry = entry_for(unseen, sample->served_by)))
        entry->answers++;
}

static bool is_unseen(const struct ls_unseen *unseen, const struct ls_unseen_function *entry) {
    return entry->sightings >= LEAST_SIGHTINGS &&
           entry->sightings > unseen->sightings / RUNNING_PARTS &&
           entry->answers * SERVING_PARTS < unseen->answers;
}

uint64_t ls_unseen_count(struct ls_unseen *unseen, const struct ls_sample *sample) {
    if (sample->stall_id)
        count(unseen, sample);
    if (!sample->answered || ls_minus(sample->time_ns, unseen->last_ns) > SAME_STALL_NS)
        return 0;
    for (size_t i = 0; i < LS_COUNTOF(unseen->functions); i++) {
        if (is_unseen(unseen, &unseen->functions[i]))
            return unseen->functions[i].name;
    }
    return 0;
}
