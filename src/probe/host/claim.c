#include "probe/host/process.h"

bool loopscope_claim_thread(bool claim) {
    static LS_THREAD_LOCAL bool is_claimed;
    bool was_free = !is_claimed;
    is_claimed = claim;
    return was_free;
}
