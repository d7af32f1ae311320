#include "target/image.h"

#include <elf.h>
#include <string.h>

enum { MOST_SEGMENTS = 64, MOST_ENTRIES = 256, LONGEST_CHAIN = 4096, LONGEST_NAME = 256 };

static uint32_t number_at(const struct ls_target *target, uint64_t table, uint64_t index) {
    uint32_t number = 0;
    ls_target_read(target, table + index * sizeof(number), &number, sizeof(number));
    return number;
}

/* Returns the address of the dynamic section, or 0. */
static uint64_t read_segments(struct ls_image *image, const struct ls_target *target,
                              uint64_t start) {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (ls_target_read(target, start, &header, sizeof(header)) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return 0;
    size_t size = ls_target_read(target, start + header.e_phoff, segments,
                                 LS_MIN(header.e_phnum, MOST_SEGMENTS) * sizeof(*segments));
    uint64_t dynamic = 0;
    for (size_t i = size / sizeof(*segments); i-- > 0;) {
        if (segments[i].p_type == PT_LOAD)
            image->bias = start - (segments[i].p_vaddr - segments[i].p_offset);
        else if (segments[i].p_type == PT_DYNAMIC)
            dynamic = segments[i].p_vaddr;
    }
    return dynamic ? image->bias + dynamic : 0;
}

bool ls_image_open(struct ls_image *image, const struct ls_target *target, uint64_t start) {
    Elf64_Dyn entries[MOST_ENTRIES];
    *image = (struct ls_image){0};
    uint64_t dynamic = read_segments(image, target, start), table = 0;
    size_t size = dynamic ? ls_target_read(target, dynamic, entries, sizeof(entries)) : 0;
    for (size_t i = 0; i < size / sizeof(*entries) && entries[i].d_tag != DT_NULL; i++) {
        /* glibc relocates these addresses in place; other loaders leave them relative. */
        uint64_t address = entries[i].d_un.d_ptr;
        address += address < start ? image->bias : 0;
        image->has_gnu_hash |= entries[i].d_tag == DT_GNU_HASH;
        if (entries[i].d_tag == DT_SYMTAB)
            image->symbols = address;
        else if (entries[i].d_tag == DT_STRTAB)
            image->names = address;
        else if (entries[i].d_tag == (image->has_gnu_hash ? DT_GNU_HASH : DT_HASH))
            table = address;
    }
    if (!table || !(image->bucket_count = number_at(target, table, 0)))
        return false;
    /* GNU's table has a filter before its buckets, and no chain for its first few symbols. */
    uint64_t skipped = image->has_gnu_hash ? number_at(target, table, 1) : 0;
    image->buckets =
        table + (image->has_gnu_hash ? 16 + UINT64_C(8) * number_at(target, table, 2) : 8);
    image->chains = image->buckets + (image->bucket_count - skipped) * sizeof(uint32_t);
    return image->symbols && image->names;
}

static uint32_t hash_of(const struct ls_image *image, const char *name) {
    uint32_t hash = image->has_gnu_hash ? 5381 : 0;
    for (; *name; name++) {
        hash = hash * (image->has_gnu_hash ? 33 : 16) + (unsigned char)*name;
        if (!image->has_gnu_hash)
            hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    return hash;
}

uint64_t ls_image_symbol(const struct ls_image *image, const struct ls_target *target,
                         const char *name) {
    size_t size = strlen(name) + 1;
    if (!image->bucket_count || size > LONGEST_NAME)
        return 0;
    uint64_t index = number_at(target, image->buckets, hash_of(image, name) % image->bucket_count);
    for (int step = 0; index && step < LONGEST_CHAIN; step++) {
        Elf64_Sym symbol = {0};
        char text[LONGEST_NAME];
        ls_target_read(target, image->symbols + index * sizeof(symbol), &symbol, sizeof(symbol));
        if (symbol.st_shndx != SHN_UNDEF &&
            ls_target_read(target, image->names + symbol.st_name, text, size) == size &&
            memcmp(text, name, size) == 0)
            return image->bias + symbol.st_value;
        uint32_t link = number_at(target, image->chains, index);
        index = !image->has_gnu_hash ? link : link & 1 ? 0 : index + 1;
    }
    return 0;
}
