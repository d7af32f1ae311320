#include "launch/program.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/utf8.h"
#include "launch/files.h"

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

const char *ls_program_script(char *const *argv,
                              bool (*exists)(const void *context, const char *path),
                              const void *context) {
    for (size_t i = 1; argv[i]; i++) {
        bool preloaded =
            fnmatch("@(-r|--require|--import|--*loader)", argv[i - 1], FNM_EXTMATCH) == 0;
        if (!preloaded &&
            fnmatch("*.@(?([cm])[jt]s|[jt]sx|lua|py|sh)", argv[i], FNM_EXTMATCH) == 0 &&
            exists(context, argv[i]))
            return argv[i];
    }
    return NULL;
}

struct ls_program_name ls_program_name_of(const char *executable, const char *script) {
    struct ls_program_name raw, name;
    snprintf(raw.text, sizeof(raw.text), "%s%s%s", basename(executable), script ? " " : "",
             script ? basename(script) : "");
    ls_utf8_repair(name.text, sizeof(name.text), raw.text, strlen(raw.text));
    return name;
}

static bool exists_here(const void *context LS_UNUSED, const char *path) {
    return is_file(path);
}

struct ls_program_name ls_program_name(char *const *argv) {
    return ls_program_name_of(argv[0], ls_program_script(argv, exists_here, NULL));
}

static bool find_in_path(const char *program, char path[PATH_MAX]) {
    if (strchr(program, '/'))
        return ls_path_format(path, "%s", program) && is_file(path);
    for (const char *at = getenv("PATH"); at; at = strchr(at, ':') ? strchr(at, ':') + 1 : NULL) {
        int length = (int)strcspn(at, ":");
        if (ls_path_format(path, "%.*s%s%s", length, at, length ? "/" : "", program) &&
            is_file(path) && access(path, X_OK) == 0)
            return true;
    }
    return false;
}

static const char *diagnose_executable(int fd) {
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_phentsize != sizeof(segment))
        return "It is built for another word size, so the probe could not be loaded into it.";
    for (unsigned i = 0; i < header.e_phnum; i++) {
        off_t offset = (off_t)(header.e_phoff + i * sizeof(segment));
        if (pread(fd, &segment, sizeof(segment), offset) != sizeof(segment) ||
            segment.p_type == PT_INTERP)
            return NULL;
    }
    return "It is statically linked, so the probe could not be loaded into it.";
}

static bool gains_privileges(int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
           (getuid() != 0 && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

const char *ls_program_diagnose(const char *program) {
    char path[PATH_MAX];
    const char *reason = NULL;
    int fd = find_in_path(program, path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        reason = gains_privileges(fd)
                     ? "It is setuid, setgid or has file capabilities, so it ignores the probes."
                     : diagnose_executable(fd);
        close(fd);
    }
    return reason ? reason
                  : "It ran no Node or shared libuv loop, or started that without its environment, "
                    "as sudo, env -i, ssh and docker do.";
}

int ls_program_explain_failure(const char *program, int error, struct ls_error *err) {
    char path[PATH_MAX];
    if (error != ENOENT)
        return ls_fail(err, 126, "cannot run %s: %s", program, strerror(error));
    if (find_in_path(program, path))
        return ls_fail(err, 127, "cannot run %s: the interpreter that it names does not exist",
                       program);
    return ls_fail(err, 127, "%s: command not found", program);
}
