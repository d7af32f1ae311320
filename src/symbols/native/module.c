#include "symbols/native/module.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <unistd.h>

#include "symbols/native/demangle.h"

/* Counting each as at least this much keeps the cache to about 128 modules' descriptors. */
enum { MODULE_LEAST_BYTES = LS_CACHE_MOST_BYTES / 128, CFI_MOST_BYTES = 128 << 20 };

static void open_debug_file(struct ls_module *module, const struct ls_rights *rights,
                            const char *path) {
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(module->file.elf, &checksum);
    ls_elf_open_debug(&module->debug_file, rights, ls_elf_build_id(&module->file), path, link);
}

static void *load_module(const struct ls_rights *rights, const char *path,
                         LS_UNUSED struct ls_slice content) {
    struct ls_module *module = calloc(1, sizeof(*module));
    if (!module)
        return NULL;
    struct ls_elf_file *file = &module->file, *debug_file = &module->debug_file;
    if (!(strcmp(path, LS_VDSO) == 0 ? ls_elf_open_vdso(file) : ls_elf_open(file, rights, path))) {
        free(module);
        return NULL;
    }
    if (ls_elf_section_bytes(file, ".debug_info") == 0)
        open_debug_file(module, rights, path);
    if (!ls_symbol_table_load(&module->symbols, file, SHT_SYMTAB) &&
        !ls_symbol_table_load(&module->symbols, debug_file, SHT_SYMTAB))
        ls_symbol_table_load(&module->symbols, file, SHT_DYNSYM);
    module->debug = ls_debug_info_open(debug_file->elf ? debug_file : file, rights, path);
    size_t cfi_bytes = ls_elf_section_bytes(file, ".eh_frame");
    module->cfi = cfi_bytes <= CFI_MOST_BYTES ? dwarf_getcfi_elf(file->elf) : NULL;
    module->bytes = LS_ARRAY_BYTES(module->symbols.list) + (module->cfi ? cfi_bytes : 0) +
                    (module->debug ? ls_debug_info_bytes(module->debug) : 0);
    return module;
}

static size_t module_bytes(const void *value) {
    const struct ls_module *module = value;
    return LS_MAX(module->bytes, MODULE_LEAST_BYTES);
}

static void free_module(void *value) {
    struct ls_module *module = value;
    dwarf_cfi_end(module->cfi);
    ls_debug_info_close(module->debug);
    free(module->symbols.list.items);
    ls_elf_close(&module->debug_file);
    ls_elf_close(&module->file);
    free(module);
}

static const struct ls_cache_type module_type = {
    .tag = 'm',
    .load = load_module,
    .bytes = module_bytes,
    .free = free_module,
};

struct ls_module *ls_module_get(struct ls_cache *cache, const char *path, uint64_t inode) {
    /* Devices are not compared: on btrfs and overlayfs the maps give another one than stat. */
    struct ls_module *module = ls_cache_get(cache, &module_type, path);
    return module && module->file.stamp.inode == inode ? module : NULL;
}

static bool next_segment(const struct ls_module *module, unsigned type, int *index,
                         GElf_Phdr *segment) {
    while (gelf_getphdr(module->file.elf, (*index)++, segment)) {
        if (segment->p_type == type)
            return true;
    }
    return false;
}

bool ls_module_address(const struct ls_module *module, uint64_t offset, uint64_t *address) {
    GElf_Phdr segment;
    for (int index = 0; next_segment(module, PT_LOAD, &index, &segment);) {
        if (offset - segment.p_offset < segment.p_filesz) {
            *address = offset - segment.p_offset + segment.p_vaddr;
            return true;
        }
    }
    return false;
}

/* Searches the table in .eh_frame_hdr, in the one layout that linkers write. */
static uint64_t unwind_entry_start(const struct ls_module *module, uint64_t address) {
    static const uint8_t layout[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct {
        uint8_t layout[4];
        uint32_t frames, count;
    } header;
    int32_t entry[2];
    GElf_Phdr segment;
    int fd = module->file.fd, index = 0;
    if (!next_segment(module, PT_GNU_EH_FRAME, &index, &segment) ||
        pread(fd, &header, sizeof(header), (off_t)segment.p_offset) != sizeof(header) ||
        memcmp(header.layout, layout, sizeof(layout)) != 0)
        return 0;

    uint64_t found = 0;
    for (size_t low = 0, high = header.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        off_t offset = (off_t)(segment.p_offset + sizeof(header) + middle * sizeof(entry));
        if (pread(fd, entry, sizeof(entry), offset) != sizeof(entry))
            return 0;
        uint64_t start = segment.p_vaddr + (uint64_t)(int64_t)entry[0];
        if (start <= address) {
            found = start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

uint64_t ls_module_function_start(const struct ls_module *module, uint64_t address) {
    const struct ls_symbol *symbol = ls_symbol_table_find(&module->symbols, address);
    if (symbol)
        return symbol->address;
    Dwarf_Frame *frame;
    if (!module->cfi || dwarf_cfi_addrframe(module->cfi, address, &frame) != 0)
        return 0;
    free(frame);
    return unwind_entry_start(module, address);
}

struct ls_slice ls_module_name(const struct ls_module *module, uint64_t address,
                               char buffer[LS_FRAME_MOST_NAME]) {
    const struct ls_symbol *symbol = ls_symbol_table_find(&module->symbols, address);
    if (!symbol)
        return (struct ls_slice){0};
    char name[LS_SYMBOL_MOST_BYTES];
    ls_symbol_table_name(&module->symbols, symbol, name);
    return ls_demangle(name, buffer);
}
