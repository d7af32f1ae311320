#include "probe/host/got.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/arch.h"

/* The first object's, which is the only one that can be restored. */
static struct patch {
    void **slot;
    void *hook, *target;
} patches[32];
static size_t patch_count;

/* A slot that lazy binding has not filled points back into its own object, and so does the symbol
 * of a function whose address a position-dependent executable takes. */
static void *target_of(const struct ls_object *object, void *const *slot, const char *name,
                       void *usual) {
    void *target = *slot;
    if (ls_object_holds(object, (uintptr_t)target))
        target = usual;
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

void **ls_got_patch(const struct ls_object *object, const char *name, void *usual, void *hook,
                    void *next) {
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = ls_object_table(object, DT_SYMTAB);
    const char *names = ls_object_table(object, DT_STRTAB);
    void **patched = NULL;

    for (size_t t = 0; t < LS_COUNTOF(tables); t++) {
        const ElfW(Rela) *relocations = ls_object_table(object, tables[t][0]);
        size_t count = ls_object_value(object, tables[t][1]) / sizeof(*relocations);
        /* Relative relocations come first, and can be hundreds of thousands. */
        size_t first = tables[t][0] == DT_RELA ? ls_object_value(object, DT_RELACOUNT) : 0;
        for (size_t i = first; i < count; i++) {
            uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
            if ((type != LS_ARCH_JUMP_SLOT && type != LS_ARCH_GLOB_DAT) ||
                strcmp(names + symbol->st_name, name) != 0)
                continue;
            void **slot = (void **)(object->base + relocations[i].r_offset);
            void *target = target_of(object, slot, name, usual);
            if (!target || target == hook)
                continue;
            if (!patched)
                memcpy(next, &target, sizeof(target));
            if (!write_slot(object, slot, hook))
                continue;
            patched = slot;
            if (patch_count < LS_COUNTOF(patches))
                patches[patch_count++] = (struct patch){slot, hook, target};
        }
    }
    return patched;
}

void ls_got_restore(const struct ls_object *object) {
    size_t kept = 0;
    for (const struct patch *patch = patches; patch < patches + patch_count; patch++) {
        if (!ls_object_holds(object, (uintptr_t)patch->slot) || *patch->slot != patch->hook ||
            !write_slot(object, patch->slot, patch->target))
            patches[kept++] = *patch;
    }
    patch_count = kept;
}
