#include "v8/isolate.h"

/* An isolate starts with a word for compressed pointers and then its guard against overflow, which
 * has the isolate's own address and then limits deep in the thread's stack. An empty list or string
 * can have its own address there too, but beside pointers to live frames. */
bool ls_isolate_is_at(uint64_t address, const uint64_t words[LS_ISOLATE_SIGN_WORDS], uint64_t low,
                      uint64_t high) {
    enum { LEAST_STACK_BYTES = 64 * 1024 };
    bool may_be = words[1] == address && words[0] != address && (address < low || address >= high);
    for (size_t i = 2; may_be && i < LS_ISOLATE_SIGN_WORDS; i++) {
        if (words[i] >= low && words[i] < high - LEAST_STACK_BYTES)
            return true;
    }
    return false;
}

/* An isolate's queues are in a circular list. */
static bool is_queue(const struct ls_target *target, uint64_t address) {
    uint64_t words[LS_MICROTASKS_WORDS];
    if (address % 8 || address <= UINT16_MAX ||
        ls_target_read(target, address, words, sizeof(words)) != sizeof(words))
        return false;
    uint64_t capacity = words[LS_MICROTASKS_CAPACITY];
    return !(capacity & (capacity - 1)) && words[LS_MICROTASKS_SIZE] <= capacity &&
           words[LS_MICROTASKS_START] < capacity &&
           ls_target_word(target, words[LS_MICROTASKS_NEXT] +
                                      LS_MICROTASKS_PREVIOUS * sizeof(*words)) == address;
}

/* The stub that runs the jobs keeps it in its frame, just below the entry frame, and the C++ above
 * that was called with it. */
uint64_t ls_microtask_queue_find(const struct ls_target *target, uint64_t drain) {
    enum { WORDS_BELOW = 24 };
    uint64_t words[96];
    size_t size =
        ls_target_read(target, drain - WORDS_BELOW * sizeof(*words), words, sizeof(words));
    for (size_t i = 0; i < size / sizeof(*words); i++) {
        if (is_queue(target, words[i]))
            return words[i];
    }
    return 0;
}
