/* An executable or shared library, as all the processes that map it share it. Addresses here are
 * the file's own, not a process's. */
#ifndef LS_SYMBOLS_MODULE_H
#define LS_SYMBOLS_MODULE_H

#include <elfutils/libdw.h>

#include "core/stack.h"
#include "symbols/files/cache.h"
#include "symbols/native/debug-info.h"
#include "symbols/native/symbol-table.h"

#define LS_VDSO "[vdso]"

struct ls_module {
    struct ls_elf_file file, debug_file;
    struct ls_symbol_table symbols;
    struct ls_debug_info *debug; /* May be NULL. */
    Dwarf_CFI *cfi;              /* May be NULL. */
    size_t bytes;
};

/* The module at `path`, or the vDSO. Returns NULL unless the file there has this inode. */
struct ls_module *ls_module_get(struct ls_cache *cache, const char *path, uint64_t inode);

/* The address at which a byte of the file is loaded. */
bool ls_module_address(const struct ls_module *module, uint64_t offset, uint64_t *address);

/* Where the function around `address` starts, even in a stripped module; 0 if unknown. */
uint64_t ls_module_function_start(const struct ls_module *module, uint64_t address);

/* The demangled name of the symbol around `address`, in `buffer`; empty if there is none. */
struct ls_slice ls_module_name(const struct ls_module *module, uint64_t address,
                               char buffer[LS_FRAME_MOST_NAME]);

#endif
