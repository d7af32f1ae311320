#include "cli/options/suggest.h"

#include <ctype.h>
#include <string.h>

#include "core/base.h"

enum { LONGEST = 32 };

/* How many letters must be added, removed, changed or swapped with a neighbour. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    unsigned cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (unsigned)(i + j);
                continue;
            }
            unsigned best = cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]);
            best = LS_MIN(best, LS_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = LS_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void ls_suggest(struct ls_suggestion *suggestion, const char *name) {
    size_t typed_length = strlen(suggestion->typed), name_length = strlen(name);
    if (typed_length == 0 || typed_length > LONGEST || name_length > LONGEST)
        return;
    bool same_start = strncmp(suggestion->typed, name, LS_MIN(typed_length, name_length)) == 0;
    unsigned distance = edit_distance(suggestion->typed, typed_length, name, name_length);
    bool close = same_start || distance <= (name_length > 4 ? 2 : 1);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
