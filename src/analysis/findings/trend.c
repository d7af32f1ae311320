#include "analysis/findings/trend.h"

/* Of eight causes with no trend, about one set in 250 fits a line as well as this by chance. */
#define LEAST_CAUSES 8
#define LEAST_FIT 0.7
/* Less than half as long again is not what a user would go looking for a leak over. */
#define LEAST_RATIO 1.5

/* Welford's method: sums of squares of nanoseconds since 1970 would cancel to nothing. */
void ls_trend_add(struct ls_trend *trend, uint64_t start_ns, uint64_t own_ns) {
    double time = trend->last_ns = (double)start_ns, length = (double)own_ns;
    trend->last_own_ns = own_ns;
    if (++trend->count == 1) {
        trend->first_ns = time;
        trend->first_own_ns = own_ns;
    }
    double time_step = time - trend->mean_time, length_step = length - trend->mean_length;
    trend->mean_time += time_step / trend->count;
    trend->mean_length += length_step / trend->count;
    trend->time_squares += time_step * (time - trend->mean_time);
    trend->length_squares += length_step * (length - trend->mean_length);
    trend->products += time_step * (length - trend->mean_length);
}

struct ls_growth ls_trend_growth(const struct ls_trend *trend) {
    if (trend->count < LEAST_CAUSES || trend->products <= 0 ||
        trend->products * trend->products < LEAST_FIT * trend->time_squares * trend->length_squares)
        return (struct ls_growth){0};
    double slope = trend->products / trend->time_squares;
    double from_ns = trend->mean_length + slope * (trend->first_ns - trend->mean_time);
    double to_ns = trend->mean_length + slope * (trend->last_ns - trend->mean_time);
    bool grows = to_ns >= LEAST_RATIO * from_ns && trend->last_own_ns > trend->first_own_ns;
    return grows ? (struct ls_growth){trend->first_own_ns, trend->last_own_ns}
                 : (struct ls_growth){0};
}
