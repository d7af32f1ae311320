#include "recorder/got.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define JUMP_SLOT R_X86_64_JUMP_SLOT
#define GLOB_DAT R_X86_64_GLOB_DAT
#elif defined(__aarch64__)
#define JUMP_SLOT R_AARCH64_JUMP_SLOT
#define GLOB_DAT R_AARCH64_GLOB_DAT
#else
#error "The probes support x86-64 and AArch64."
#endif

struct search {
    uintptr_t address;
    struct ls_object *object;
};

static int examine_object(struct dl_phdr_info *info, size_t size LS_UNUSED, void *data) {
    struct search *search = data;
    struct ls_object object = {.base = info->dlpi_addr, .start = UINTPTR_MAX};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        uintptr_t start = object.base + header->p_vaddr, end = start + header->p_memsz;
        if (header->p_type == PT_LOAD) {
            object.start = LS_MIN(object.start, start);
            object.end = LS_MAX(object.end, end);
            object.data_start = LS_MAX(object.data_start, (start + 7) & ~(uintptr_t)7);
        } else if (header->p_type == PT_GNU_RELRO) {
            object.relro_start = start;
            object.relro_end = end;
        } else if (header->p_type == PT_DYNAMIC) {
            object.dynamic = (const ElfW(Dyn) *)start;
        }
    }
    if (!object.dynamic || !ls_object_holds(&object, search->address))
        return 0;
    *search->object = object;
    return 1;
}

bool ls_object_find(const void *address, struct ls_object *object) {
    return dl_iterate_phdr(examine_object, &(struct search){(uintptr_t)address, object});
}

static uintptr_t dynamic_value(const struct ls_object *object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* glibc relocates these addresses in place; other loaders leave them relative. */
static const void *dynamic_pointer(const struct ls_object *object, ElfW(Sxword) tag) {
    uintptr_t value = dynamic_value(object, tag);
    return (const void *)(ls_object_holds(object, value) ? value : object->base + value);
}

/* A slot that lazy binding has not filled points back into its own object, and so does the symbol
 * of a function whose address a position-dependent executable takes. */
static void *target_of(const struct ls_object *object, void *const *slot, const char *name) {
    void *target = *slot;
    if (ls_object_holds(object, (uintptr_t)target))
        target = dlsym(RTLD_DEFAULT, name);
    if (ls_object_holds(object, (uintptr_t)target))
        target = dlsym(RTLD_NEXT, name);
    return target;
}

static bool write_slot(const struct ls_object *object, void **slot, void *value) {
    uintptr_t page_size = (uintptr_t)getpagesize(), page = (uintptr_t)slot & -page_size;
    /* The loader protects only the whole pages of the RELRO range. */
    bool protected =
        page >= (object->relro_start & -page_size) && page < (object->relro_end & -page_size);
    if (protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) < 0)
        return false;
    /* Pairs with other threads' calls through the slot, which need `next` to be set. */
    LS_RELEASE(*slot, value);
    if (protected)
        mprotect((void *)page, page_size, PROT_READ);
    return true;
}

bool ls_got_patch(const struct ls_object *object, const char *name, void *hook, void *next) {
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = dynamic_pointer(object, DT_SYMTAB);
    const char *names = dynamic_pointer(object, DT_STRTAB);
    bool patched = false;

    for (size_t t = 0; t < LS_COUNTOF(tables); t++) {
        const ElfW(Rela) *relocations = dynamic_pointer(object, tables[t][0]);
        size_t count = dynamic_value(object, tables[t][1]) / sizeof(*relocations);
        /* Relative relocations come first, and can be hundreds of thousands. */
        size_t first = tables[t][0] == DT_RELA ? dynamic_value(object, DT_RELACOUNT) : 0;
        for (size_t i = first; i < count; i++) {
            uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
            if ((type != JUMP_SLOT && type != GLOB_DAT) ||
                strcmp(names + symbol->st_name, name) != 0)
                continue;
            void **slot = (void **)(object->base + relocations[i].r_offset);
            void *target = target_of(object, slot, name);
            if (!target || target == hook)
                continue;
            if (!patched)
                memcpy(next, &target, sizeof(target));
            patched |= write_slot(object, slot, hook);
        }
    }
    return patched;
}
