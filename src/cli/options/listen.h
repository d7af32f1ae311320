/* The options of the commands that serve HTTP:
 *
 *     enum { SPOOL, LISTEN, RETAIN = LISTEN + LS_LISTEN_OPTION_COUNT };
 *     static const struct ls_option options[] = {
 *         ...
 *         [LISTEN] = LS_LISTEN_OPTIONS(LS_DEFAULT_ADDRESS),
 *     };
 *     struct ls_listen listen = ls_listen_of(&args->values[LISTEN]);
 */
#ifndef LS_CLI_OPTIONS_LISTEN_H
#define LS_CLI_OPTIONS_LISTEN_H

#include "cli/options/command.h"
#include "http/start.h"

enum { LS_LISTEN_ADDRESS, LS_LISTEN_TOKEN_FILE, LS_LISTEN_HOSTS, LS_LISTEN_OPTION_COUNT };

/* With a NULL `address`, nothing is served unless the user asks. */
/* clang-format off */
#define LS_LISTEN_OPTIONS(address)                                                                 \
    {"listen", "Serve the dashboard and API on IP:PORT, a port or unix:PATH", LS_OPTION_TEXT,      \
     .value_name = "ADDR", .fallback = (address)},                                                 \
    {"token-file", "Require the bearer token in this file (default: $LOOPSCOPE_TOKEN); needed "    \
     "to listen beyond loopback", LS_OPTION_TEXT, .value_name = "FILE"},                           \
    {"allow-host", "Also answer to this name, as behind a proxy; may be repeated",                 \
     LS_OPTION_TEXT, .value_name = "NAME"}
/* clang-format on */

/* What the three `values` ask for. It points into them. */
static inline struct ls_listen ls_listen_of(const struct ls_value *values) {
    return (struct ls_listen){values[LS_LISTEN_ADDRESS].text, values[LS_LISTEN_TOKEN_FILE].text,
                              values[LS_LISTEN_HOSTS].all, values[LS_LISTEN_HOSTS].given};
}

#endif
