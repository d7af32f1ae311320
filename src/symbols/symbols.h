/* Turns what a probe captured into a readable stack: unwinds and names native frames, and applies
 * source maps to script frames. A symbolizer caches files within fixed bounds, and belongs to one
 * thread. */
#ifndef LS_SYMBOLS_H
#define LS_SYMBOLS_H

#include "core/stack.h"
#include "symbols/capture.h"

struct ls_symbols;

/* Returns NULL when out of memory. */
struct ls_symbols *ls_symbols_new(void);

/* Accepts NULL. */
void ls_symbols_free(struct ls_symbols *symbols);

/* Resolves as much as it can, which may be nothing. The stack is valid until the next call. */
const struct ls_stack *ls_symbols_resolve(struct ls_symbols *symbols,
                                          const struct ls_capture *capture);

/* These two use only the capture's snapshot, maps and owner; see symbols/native/phase.h. */
int ls_symbols_phase(struct ls_symbols *symbols, const struct ls_capture *capture);
bool ls_symbols_is_collecting(struct ls_symbols *symbols, const struct ls_capture *capture);

/* Gives most of the memory of the files that no stack has needed since the last call back to the
 * system. Accepts NULL. */
void ls_symbols_trim(struct ls_symbols *symbols);

/* The name of one of this machine's system calls, or NULL. */
const char *ls_syscall_name(int number);

#endif
