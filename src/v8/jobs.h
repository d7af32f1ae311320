/* Reads microtasks, under the conditions in heap.h. */
#ifndef LS_V8_JOBS_H
#define LS_V8_JOBS_H

#include "v8/heap.h"

/* What a microtask will do. Zeroes stand for what it lacks. */
struct ls_v8_job {
    ls_tagged handler;  /* The function that it calls. */
    ls_tagged promise;  /* The promise or capability that its result goes to. */
    ls_tagged thenable; /* For the job that makes `promise` follow another: that other. */
    /* From V8 12, jobs and a promise's reactions have one more word before their fields. */
    unsigned shift;
};

/* Returns false if `value` is not a job. */
bool ls_job_read(const struct ls_heap *heap, ls_tagged value, struct ls_v8_job *job);

/* The shared part of the function that a microtask calls or resumes; 0 if `value` is none, or runs
 * only V8's own code. */
ls_tagged ls_job_function(const struct ls_heap *heap, ls_tagged value);

/* An isolate keeps the microtask that it is running among its roots. Returns that word's offset, or
 * 0 if just now it has none. This takes up to a millisecond. */
size_t ls_job_find_field(const struct ls_heap *heap, uint64_t isolate);

/* Where in its script a function is suspended, given the offset that its call has saved; 0 if that
 * cannot be told. */
uint32_t ls_job_position(const struct ls_heap *heap, ls_tagged shared, int32_t suspended_at);

/* If it has none, something that is no bytecode. */
ls_tagged ls_function_bytecode(const struct ls_heap *heap, ls_tagged shared);

#endif
