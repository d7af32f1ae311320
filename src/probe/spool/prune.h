/* Keeps the spool from growing without end while no collector runs. */
#ifndef LS_PRUNE_H
#define LS_PRUNE_H

/* Deletes this user's dead segments beyond a budget. Slow, so only for the watchdog. */
void ls_prune_spool(void);

#endif
