#include "collector/notes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/spool.h"
#include "core/utf8.h"
#include "store/write.h"

bool ls_is_note(const char *name) {
    return ls_spool_name_is(name, LS_NOTE_SUFFIX) || ls_spool_name_is(name, LS_TALLY_SUFFIX);
}

int ls_note_ingest(struct ls_store *store, int64_t run, int fd, const char *name,
                   struct ls_error *err) {
    char raw[1024], text[sizeof(raw)], *rest = text, *end;
    struct stat status = {0};
    ssize_t size = fstat(fd, &status) == 0 ? pread(fd, raw, sizeof(raw), 0) : 0;
    if (ls_spool_name_is(name, LS_TALLY_SUFFIX)) {
        ls_store_add_drops(store, (struct ls_origin){.run = run}, LS_DROP_SEGMENTS,
                           LS_MIN((uint64_t)status.st_size, UINT32_MAX));
        return 0;
    }
    if (size == 0)
        size = snprintf(raw, sizeof(raw), "%lu\nunknown\nthe spool was full\n",
                        strtoul(name, NULL, 10));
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
