/* Turns a linker's symbol into the name that a C, C++ or Rust programmer wrote. */
#ifndef LS_SYMBOLS_DEMANGLE_H
#define LS_SYMBOLS_DEMANGLE_H

#include "core/stack.h"
#include "symbols/slice.h"

/* Leaves out parameters, compiler suffixes, and template arguments that would bury the name. The
 * result is in `buffer`. */
struct ls_slice ls_demangle(const char *symbol, char buffer[LS_FRAME_MOST_NAME]);

#endif
