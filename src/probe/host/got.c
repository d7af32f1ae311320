#include "probe/host/got.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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
    void **patched = NULL, **slot;
    for (size_t passed = 0; (slot = ls_object_next_slot(object, name, &passed));) {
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
