/* The workload: a process whose loop hosts the victims and runs a storm when told to. workload.c is
 * the built-in one and stress-workload.cjs is Node's. Neither measures anything: they only say when
 * things happened, so both are judged by the same code, from outside the loop. */
#ifndef LS_STRESS_WORKLOAD_H
#define LS_STRESS_WORKLOAD_H

#include "stress/plan.h"

struct ls_channels {
    int echo;   /* A loopback TCP connection, whose bytes the workload sends back. */
    int orders; /* A pipe of `struct ls_load`, each starting a storm. Closing it ends the workload.
                 */
    int events; /* A pipe of 64-bit words: a value, shifted left, and an `enum ls_stress_event`. */
};

enum ls_stress_event {
    LS_EVENT_TIMER, /* The 1 ms interval ran, at this CLOCK_MONOTONIC time. */
    LS_EVENT_POOL,  /* An empty pool job came back, at this time. The interval starts the next. */
    LS_EVENT_DONE,  /* The storm's last job ended. The value is the yields during the storm. */
    LS_EVENT_BITS = 2,
};

/* Serves until the orders end. Returns 0 or a positive errno, as an exit status. */
int ls_stress_workload(const struct ls_stress_plan *plan, struct ls_channels channels);

#endif
