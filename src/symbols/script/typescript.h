/* tsx, ts-node and the like compile a file in memory and run the result under the file's own name,
 * with a map that never reaches the disk. This is for frames that come without that text. Their
 * lines are not the file's, whereas those of Node's type stripping are, and a frame does not say
 * which it was. */
#ifndef LS_SYMBOLS_TYPESCRIPT_H
#define LS_SYMBOLS_TYPESCRIPT_H

#include "symbols/builder.h"

enum { LS_TYPESCRIPT_MOST_BYTES = 1 << 20 };

/* Whether the engine cannot run a file of this name as it is. */
bool ls_is_typescript(struct ls_slice path);

/* If `source` proves that the frame's position is not its own, moves the frame to where its
 * function is declared, or makes its line unknown. */
void ls_typescript_check(struct ls_slice source, struct ls_draft *draft);

#endif
