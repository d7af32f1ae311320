#include "probe/host/object.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "core/clock.h"
#include "core/hash.h"
#include "target/arch.h"

/* Walking the objects takes a lock of the loader's that fork does not reset: a child forked just
 * then would hang in its first dlopen. So a fork waits for our walks, and they for it. Neither
 * waits long, since each may hold something that the other needs. */
static pthread_rwlock_t walks = PTHREAD_RWLOCK_INITIALIZER;
static LS_THREAD_LOCAL bool fork_has_lock;
static LS_THREAD_LOCAL unsigned forks; /* A signal handler can begin one inside another. */
#define PATIENCE_NS (100 * LS_MS)

static bool take(__typeof__(pthread_rwlock_clockrdlock) *lock) {
    struct timespec until = ls_ns_timespec(ls_monotonic_ns() + PATIENCE_NS);
    return lock(&walks, CLOCK_MONOTONIC, &until) == 0;
}

static void before_fork(void) {
    if (forks++ == 0)
        fork_has_lock = take(pthread_rwlock_clockwrlock);
}

static void in_parent(void) {
    if (--forks == 0 && fork_has_lock)
        pthread_rwlock_unlock(&walks);
}

static void in_child(void) {
    forks--;
    fork_has_lock = false;
    walks = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

static int walk(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    bool locked = take(pthread_rwlock_clockrdlock);
    int result = dl_iterate_phdr(visit, data);
    if (locked)
        pthread_rwlock_unlock(&walks);
    return result;
}

uintptr_t ls_object_value(const struct ls_object *object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* glibc relocates these addresses in place; other loaders leave them relative. */
const void *ls_object_table(const struct ls_object *object, ElfW(Sxword) tag) {
    uintptr_t value = ls_object_value(object, tag);
    return (const void *)(!value || ls_object_holds(object, value) ? value : object->base + value);
}

/* The symbols that may be `name`: a chain of the GNU hash table, or with only the older table, all.
 */
static void find_candidates(const struct ls_object *object, const char *name, uint32_t *first,
                            uint32_t *end) {
    const uint32_t *table = ls_object_table(object, DT_GNU_HASH);
    *first = *end = 0;
    if (!table || !table[0]) {
        table = ls_object_table(object, DT_HASH);
        *end = table ? table[1] : 0;
        return;
    }
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof(*table));
    const uint32_t *chain = buckets + table[0];
    *first = *end = buckets[hash % table[0]];
    while (*first && !(chain[(*end)++ - table[1]] & 1))
        continue;
}

void *ls_object_symbol(const struct ls_object *object, const char *name) {
    const ElfW(Sym) *symbols = ls_object_table(object, DT_SYMTAB);
    const char *names = ls_object_table(object, DT_STRTAB);
    uint32_t index, end;
    for (find_candidates(object, name, &index, &end); index < end; index++) {
        const ElfW(Sym) *symbol = &symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && strcmp(names + symbol->st_name, name) == 0)
            return (void *)(object->base + symbol->st_value);
    }
    return NULL;
}

void **ls_object_next_slot(const struct ls_object *object, const char *name, size_t *passed) {
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = ls_object_table(object, DT_SYMTAB);
    const char *names = ls_object_table(object, DT_STRTAB);
    for (size_t t = 0, before = 0; t < LS_COUNTOF(tables); t++) {
        const ElfW(Rela) *relocations = ls_object_table(object, tables[t][0]);
        size_t count = ls_object_value(object, tables[t][1]) / sizeof(*relocations);
        /* Relative relocations come first, and can be hundreds of thousands. */
        size_t first = tables[t][0] == DT_RELA ? ls_object_value(object, DT_RELACOUNT) : 0;
        for (size_t i = LS_MAX(first, ls_minus(*passed, before)); i < count; i++) {
            uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
            if ((type == LS_ARCH_JUMP_SLOT || type == LS_ARCH_GLOB_DAT) &&
                strcmp(names + symbol->st_name, name) == 0) {
                *passed = before + i + 1;
                return (void **)(object->base + relocations[i].r_offset);
            }
        }
        before += count;
    }
    return NULL;
}

/* The C library calls its own functions without a slot. */
static bool imports(const struct ls_object *object, const char *name) {
    return ls_object_next_slot(object, name, &(size_t){0});
}

static bool defines(const struct ls_object *object, const char *name) {
    return ls_object_symbol(object, name);
}

struct search {
    uintptr_t address;
    bool (*has)(const struct ls_object *, const char *);
    const char *name; /* If given, `address` is in the one object to pass over. */
    struct ls_object *object;
};

static int examine(struct dl_phdr_info *info, size_t size LS_UNUSED, void *data) {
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
    bool holds = ls_object_holds(&object, search->address);
    if (!object.dynamic || !(search->name ? !holds && search->has(&object, search->name) : holds))
        return 0;
    *search->object = object;
    return 1;
}

bool ls_object_find(const void *address, struct ls_object *object) {
    return walk(examine, &(struct search){(uintptr_t)address, .object = object});
}

bool ls_object_defining(const char *name, struct ls_object *object) {
    return walk(examine, &(struct search){(uintptr_t)examine, defines, name, object});
}

bool ls_object_is_imported(const char *name, const void *except) {
    return walk(examine,
                &(struct search){(uintptr_t)except, imports, name, &(struct ls_object){0}});
}

static int read_version(struct dl_phdr_info *info, size_t size LS_UNUSED, void *version) {
    *(uint64_t *)version = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

static uint64_t objects_version(void) {
    uint64_t version = 0;
    walk(read_version, &version);
    return version;
}

#if __GLIBC_PREREQ(2, 35)
static __typeof__(_dl_find_object) *find_object;

/* Linking it would keep the probe from loading with an older glibc. */
static void look_for_find_object(void) {
    struct ls_object libc;
    if (ls_object_defining("_dl_find_object", &libc))
        find_object = ls_object_symbol(&libc, "_dl_find_object");
}
#endif

uint64_t ls_object_stamp(const void *address LS_UNUSED) {
#if __GLIBC_PREREQ(2, 35)
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_for_find_object);
    struct dl_find_object found;
    if (find_object && find_object((void *)address, &found) == 0) {
        const uintptr_t layout[] = {(uintptr_t)address, (uintptr_t)found.dlfo_map_start,
                                    (uintptr_t)found.dlfo_map_end, (uintptr_t)found.dlfo_eh_frame};
        uint64_t stamp = 0;
        for (size_t i = 0; i < LS_COUNTOF(layout); i++)
            stamp = ls_hash_word(stamp, layout[i]);
        return stamp;
    }
#endif
    return objects_version() << 48 ^ (uintptr_t)address;
}
