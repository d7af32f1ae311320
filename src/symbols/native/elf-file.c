#include "symbols/native/elf-file.h"

#include <elfutils/libdwelf.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/files/paths.h"

enum { BUILD_ID_MOST_BYTES = 64, MOST_SECTIONS = 4096 };

static bool begin(struct ls_elf_file *file, int fd) {
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    size_t sections;
    if (elf_kind(elf) != ELF_K_ELF || gelf_getclass(elf) != ELFCLASS64 ||
        elf_getshdrnum(elf, &sections) != 0 || sections > MOST_SECTIONS) {
        elf_end(elf);
        close(fd);
        return false;
    }
    file->elf = elf;
    file->fd = fd;
    return true;
}

bool ls_elf_open(struct ls_elf_file *file, const struct ls_rights *rights, const char *path) {
    return begin(file, ls_file_open(rights, path, &file->stamp));
}

bool ls_elf_open_vdso(struct ls_elf_file *file) {
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write(fd, image, image->e_shoff + image->e_shnum * sizeof(ElfW(Shdr))) < 0) {
        close(fd);
        return false;
    }
    return begin(file, fd);
}

void ls_elf_close(struct ls_elf_file *file) {
    if (!file->elf)
        return;
    elf_end(file->elf);
    close(file->fd);
    file->elf = NULL;
}

struct ls_slice ls_elf_build_id(const struct ls_elf_file *file) {
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    return (struct ls_slice){id, size > 0 ? (size_t)size : 0};
}

static bool open_matching(struct ls_elf_file *file, const struct ls_rights *rights,
                          struct ls_slice id, const char *path) {
    if (ls_elf_open(file, rights, path) && !ls_slice_equal(ls_elf_build_id(file), id))
        ls_elf_close(file);
    return file->elf;
}

bool ls_elf_open_debug(struct ls_elf_file *file, const struct ls_rights *rights, struct ls_slice id,
                       const char *neighbour, const char *name) {
    if (id.size < 2 || id.size > BUILD_ID_MOST_BYTES)
        return false;
    char hex[2 * BUILD_ID_MOST_BYTES + 1], path[PATH_MAX], folder[PATH_MAX];
    for (size_t i = 0; i < id.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", (unsigned char)id.data[i]);
    snprintf(path, sizeof(path), "/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
    if (open_matching(file, rights, id, path))
        return true;

    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {"/usr/lib/debug", ""}};
    struct ls_slice home = ls_path_folder(ls_slice_of(neighbour));
    for (size_t i = 0; name && i < LS_COUNTOF(places); i++) {
        snprintf(folder, sizeof(folder), "%s%.*s%s", places[i][0], LS_SLICE_ARGS(home),
                 places[i][1]);
        ls_path_join(ls_slice_of(folder), ls_slice_of(name), path);
        if (open_matching(file, rights, id, path))
            return true;
    }
    return false;
}

size_t ls_elf_section_bytes(const struct ls_elf_file *file, const char *prefix) {
    size_t names, total = 0;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names) != 0)
        return 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
            !ls_slice_starts_with(ls_slice_of(elf_strptr(file->elf, names, header.sh_name)),
                                  prefix))
            continue;
        uint64_t size = header.sh_size;
        if ((header.sh_flags & SHF_COMPRESSED) &&
            pread(file->fd, &compression, sizeof(compression), (off_t)header.sh_offset) ==
                sizeof(compression))
            size = compression.ch_size;
        total += LS_MIN(size, UINT32_MAX);
    }
    return total;
}
