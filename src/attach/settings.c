#include "attach/settings.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/attachment.h"
#include "core/spool.h"

int ls_settings_for(const struct ls_subject *subject, struct ls_probe_settings settings,
                    const char *lease, char block[LS_SETTINGS_BYTES], struct ls_error *err) {
    char born[48], leased[PATH_MAX + sizeof(LS_ENV_LEASE)];
    snprintf(born, sizeof(born), LS_ENV_BORN "=%" PRIu64, subject->born_wall_ns);
    snprintf(leased, sizeof(leased), LS_ENV_LEASE "=%s", lease ? lease : "");
    settings.extra = (char *[]){born, leased, NULL};
    return ls_settings_make(&settings, block, LS_SETTINGS_BYTES, err);
}

int ls_settings_adopt(const struct ls_subject *subject, struct ls_probe_settings settings,
                      struct ls_error *err) {
    char block[LS_SETTINGS_BYTES];
    int rc = ls_settings_for(subject, settings, NULL, block, err);
    if (rc == 0)
        ls_process_adopt(block);
    return rc;
}
