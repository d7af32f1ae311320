#include "collector/notes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/utf8.h"
#include "store/write.h"

int ls_note_ingest(struct ls_store *store, int64_t run, int fd, const char *name,
                   struct ls_error *err) {
    char raw[1024], text[sizeof(raw)], *rest = text, *end;
    struct stat status = {0};
    ssize_t size = fstat(fd, &status) == 0 ? pread(fd, raw, sizeof(raw), 0) : 0;
    ls_utf8_repair(text, sizeof(text), raw, (size_t)LS_MAX(size, 0));
    const char *pid = strsep(&rest, "\n");
    struct ls_note note = {.name = name,
                           .time_ns = ls_timespec_ns(&status.st_ctim),
                           .pid = (uint32_t)strtoul(pid, &end, 10)};
    note.program = strsep(&rest, "\n");
    note.reason = strsep(&rest, "\n");
    if (end == pid || *end || !note.reason || !*note.reason)
        return ls_fail(err, -EBADMSG, "it is not a note");
    ls_store_add_note(store, run, &note);
    return 0;
}
