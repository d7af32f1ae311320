/* Names native code: the frames of a snapshot, and the addresses that raw frames carry. */
#ifndef LS_SYMBOLS_NATIVE_H
#define LS_SYMBOLS_NATIVE_H

#include "symbols/builder.h"
#include "symbols/capture.h"
#include "symbols/native/address-space.h"

/* Adds a snapshot's frames, innermost first, in no more than `room` frames (at least 2). With
 * `inside_script`, stops where script code made the call. */
void ls_native_add_stack(struct ls_address_space *space, struct ls_builder *builder,
                         struct ls_bytes snapshot, bool inside_script, size_t room);

/* Adds a task or a pool job, filling in what `draft` lacks from the function or vtable at
 * `address`. */
void ls_native_add_job(struct ls_address_space *space, struct ls_builder *builder,
                       struct ls_draft draft, uint64_t address);

#endif
