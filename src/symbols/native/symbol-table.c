#include "symbols/native/symbol-table.h"

#include <unistd.h>

enum { MOST_SYMBOLS = 8 << 20, MOST_ALIASES = 16, BATCH = 1024 };

static bool find_section(Elf *elf, unsigned type, GElf_Shdr *header) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return true;
    }
    return false;
}

static bool is_wanted(const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_size > 0 &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT);
}

bool ls_symbol_table_load(struct ls_symbol_table *table, const struct ls_elf_file *file,
                          unsigned type) {
    GElf_Shdr symbols, names;
    if (!file->elf || !find_section(file->elf, type, &symbols) ||
        !gelf_getshdr(elf_getscn(file->elf, symbols.sh_link), &names))
        return false;
    table->file = file;
    table->names_offset = names.sh_offset;

    /* In batches, since libelf would keep the whole section. */
    size_t total = LS_MIN(symbols.sh_size / sizeof(Elf64_Sym), MOST_SYMBOLS);
    for (size_t done = 0; done < total; done += BATCH) {
        Elf64_Sym batch[BATCH];
        size_t count = LS_MIN(total - done, BATCH), size = count * sizeof(*batch);
        if (pread(file->fd, batch, size, (off_t)(symbols.sh_offset + done * sizeof(*batch))) !=
            (ssize_t)size)
            break;
        for (const Elf64_Sym *raw = batch; raw < batch + count; raw++) {
            struct ls_symbol symbol = {raw->st_value, (uint32_t)raw->st_size, raw->st_name};
            if (is_wanted(raw) && !LS_ARRAY_PUSH(table->list, symbol))
                break;
        }
    }
    if (table->list.count > 0)
        qsort(table->list.items, table->list.count, sizeof(struct ls_symbol), ls_array_by_key);
    return table->list.count > 0;
}

const struct ls_symbol *ls_symbol_table_find(const struct ls_symbol_table *table,
                                             uint64_t address) {
    size_t rank = LS_ARRAY_RANK(table->list, address);
    const struct ls_symbol *symbol = rank > 0 ? &table->list.items[rank - 1] : NULL;
    return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

/* Lower is better: `read` before `__read` and `__libc_read`. */
static size_t obscurity(const char *name) {
    return strspn(name, "_") * LS_SYMBOL_MOST_BYTES + strcspn(name, "@");
}

void ls_symbol_table_name(const struct ls_symbol_table *table, const struct ls_symbol *symbol,
                          char name[LS_SYMBOL_MOST_BYTES]) {
    name[0] = '\0';
    size_t candidates = LS_MIN((size_t)(symbol - table->list.items) + 1, MOST_ALIASES);
    for (size_t i = 0; i < candidates && (symbol - i)->address == symbol->address; i++) {
        char alias[LS_SYMBOL_MOST_BYTES];
        off_t offset = (off_t)(table->names_offset + (symbol - i)->name);
        ssize_t size = pread(table->file->fd, alias, sizeof(alias) - 1, offset);
        alias[LS_MAX(size, 0)] = '\0';
        if (!name[0] || (alias[0] && obscurity(alias) < obscurity(name)))
            memcpy(name, alias, strlen(alias) + 1);
    }
}
