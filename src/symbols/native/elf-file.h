/* An open ELF file. It is read, never mapped: a file cut short under a mapping is a SIGBUS. */
#ifndef LS_SYMBOLS_ELF_FILE_H
#define LS_SYMBOLS_ELF_FILE_H

#include <gelf.h>

#include "core/user-file.h"
#include "symbols/slice.h"

/* `elf` is NULL when it is not open. */
struct ls_elf_file {
    Elf *elf;
    int fd;
    struct ls_stamp stamp;
};

bool ls_elf_open(struct ls_elf_file *file, const struct ls_rights *rights, const char *path);

/* Opens this process's vDSO, which is the same as any other's. */
bool ls_elf_open_vdso(struct ls_elf_file *file);

/* Opens the file with the build id `id`: in the system's debug folder, or else as `name` in the
 * usual places around `neighbour`. `name` may be NULL. Never asks a server. */
bool ls_elf_open_debug(struct ls_elf_file *file, const struct ls_rights *rights, struct ls_slice id,
                       const char *neighbour, const char *name);

void ls_elf_close(struct ls_elf_file *file);

/* Empty if it has none. */
struct ls_slice ls_elf_build_id(const struct ls_elf_file *file);

/* The size in memory of the sections whose names start with `prefix`. */
size_t ls_elf_section_bytes(const struct ls_elf_file *file, const char *prefix);

#endif
