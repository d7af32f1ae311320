#include "http/health.h"

#include "core/format.h"

/* A collector reports every second, but one pass can be held up for many by the disk or another
 * writer, and a supervisor should not restart it for that. */
#define LONGEST_SILENCE_NS (30 * LS_SECOND)

void ls_health_set(struct ls_health *health, const char *problem, uint64_t now_ns) {
    pthread_mutex_lock(&health->lock);
    health->heard_ns = now_ns;
    ls_fail(&health->problem, 0, "%s", problem ? problem : "");
    pthread_mutex_unlock(&health->lock);
}

enum ls_collecting ls_health_get(struct ls_health *health, uint64_t now_ns,
                                 struct ls_error *problem) {
    pthread_mutex_lock(&health->lock);
    uint64_t silence_ns = ls_minus(now_ns, health->heard_ns);
    enum ls_collecting state = LS_NOT_COLLECTING;
    if (!health->heard_ns)
        state = LS_NO_COLLECTOR;
    else if (silence_ns > LONGEST_SILENCE_NS)
        ls_fail(problem, 0, "the collector has not finished a pass for %s",
                ls_format_ns((double)silence_ns).text);
    else if (*health->problem.message)
        ls_fail(problem, 0, "%s", health->problem.message);
    else
        state = LS_COLLECTING;
    pthread_mutex_unlock(&health->lock);
    return state;
}
