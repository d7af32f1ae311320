/* The settings of a recording that begins after its process did. */
#ifndef LS_ATTACH_SETTINGS_H
#define LS_ATTACH_SETTINGS_H

#include "attach/subject.h"
#include "launch/environment.h"
#include "probe/host/process.h"

/* For a probe in the subject. The paths are as it sees them, and `lease` may be NULL. */
int ls_settings_for(const struct ls_subject *subject, struct ls_probe_settings settings,
                    const char *lease, char block[LS_SETTINGS_BYTES], struct ls_error *err);

/* Makes them this process's own, for an observer. */
int ls_settings_adopt(const struct ls_subject *subject, struct ls_probe_settings settings,
                      struct ls_error *err);

#endif
