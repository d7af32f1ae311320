/* Tells from a native stack where a thread is in its loop, and whether V8 is collecting garbage. */
#ifndef LS_SYMBOLS_PHASE_H
#define LS_SYMBOLS_PHASE_H

#include "symbols/capture.h"
#include "symbols/native/address-space.h"

/* `snapshot` may start anywhere inside the outermost callback, and must reach the stack's end.
 * Gives an `enum ls_phase`, or -1 if that cannot be told. */
int ls_native_phase(struct ls_address_space *space, struct ls_bytes snapshot);

bool ls_native_is_collecting(struct ls_address_space *space, struct ls_bytes snapshot);

#endif
