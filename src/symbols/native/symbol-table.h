/* A module's functions and C++ vtables, by address. Their names stay in the file: Node's take
 * 8 MB, and a profile needs a few dozen. */
#ifndef LS_SYMBOLS_SYMBOL_TABLE_H
#define LS_SYMBOLS_SYMBOL_TABLE_H

#include "core/array.h"
#include "symbols/native/elf-file.h"

enum { LS_SYMBOL_MOST_BYTES = 2048 };

struct ls_symbol {
    uint64_t address;
    uint32_t size;
    uint32_t name; /* An offset in the string table. */
};

/* Zero-initialised is empty. It borrows the file. */
struct ls_symbol_table {
    LS_ARRAY(struct ls_symbol) list;
    const struct ls_elf_file *file;
    uint64_t names_offset;
};

/* Reads the section of `type`, SHT_SYMTAB or SHT_DYNSYM. Returns false if that gives nothing. */
bool ls_symbol_table_load(struct ls_symbol_table *table, const struct ls_elf_file *file,
                          unsigned type);

/* The symbol that covers `address`, or NULL. */
const struct ls_symbol *ls_symbol_table_find(const struct ls_symbol_table *table, uint64_t address);

/* Of the names that `symbol` goes by, the one that a program would call. */
void ls_symbol_table_name(const struct ls_symbol_table *table, const struct ls_symbol *symbol,
                          char name[LS_SYMBOL_MOST_BYTES]);

#endif
