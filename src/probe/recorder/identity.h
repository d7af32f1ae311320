/* Who a loop is, from the process and its environment. */
#ifndef LS_IDENTITY_H
#define LS_IDENTITY_H

#include "core/segment.h"

/* `script` and `service` may be NULL. The environment is read once, for the first loop.
 *
 * After the NUL of the identity's `script` come the facts from which collector/service-name.h names
 * the service, each a string of its own, and left out if it is unknown or does not fit:
 *
 *   pm2.name=NAME  What pm2 calls the application that this process is, or descends from.
 *   pm2.path=PATH  The script or program that pm2 was told to start for it.
 *   cwd=PATH       The working directory. */
struct ls_identity ls_identity_make(enum ls_source source, const char *version, const char *script,
                                    const char *service);

/* Appends one of those facts. */
void ls_identity_add_fact(struct ls_identity *identity, const char *label, const char *value);

/* As this process is set up. */
uint64_t ls_identity_threshold_ns(void);

/* Call after ls_process_adopt. */
void ls_identity_refresh(void);

/* Sets the rest: the calling thread and the time. */
void ls_identity_stamp(struct ls_identity *identity);

#endif
