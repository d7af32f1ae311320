/* Files, lines and inlined calls, from a module's DWARF. */
#ifndef LS_SYMBOLS_DEBUG_INFO_H
#define LS_SYMBOLS_DEBUG_INFO_H

#include "symbols/native/elf-file.h"

enum { LS_DEBUG_INFO_MOST_BYTES = 256 << 20, LS_MOST_INLINED = 16 };

struct ls_debug_info;

/* Strings belong to the debug information, and are NULL when unknown. */
struct ls_debug_line {
    const char *symbol; /* Perhaps mangled. */
    const char *folder; /* What `file` is relative to. */
    const char *file;
    uint32_t line, column;
};

/* Borrows `file`, which is at or beside `path`. Returns NULL if it has no DWARF, or too much. */
struct ls_debug_info *ls_debug_info_open(const struct ls_elf_file *file,
                                         const struct ls_rights *rights, const char *path);

/* Accepts NULL. */
void ls_debug_info_close(struct ls_debug_info *info);

size_t ls_debug_info_bytes(const struct ls_debug_info *info);

/* The calls inlined at `address`, innermost first, then the function that holds them. Returns how
 * many, which is 0 if the address is not described. */
size_t ls_debug_info_lines(struct ls_debug_info *info, uint64_t address,
                           struct ls_debug_line lines[LS_MOST_INLINED]);

/* Where the function that holds `address` is declared. */
bool ls_debug_info_declaration(struct ls_debug_info *info, uint64_t address,
                               struct ls_debug_line *line);

#endif
