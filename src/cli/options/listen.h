/* The options of the commands that serve HTTP:
 *
 *     enum { SPOOL, LISTEN, RETAIN = LISTEN + LS_LISTEN_OPTION_COUNT };
 *     static const struct ls_option options[] = {
 *         ...
 *         [LISTEN] = LS_LISTEN_OPTIONS(LS_DEFAULT_ADDRESS),
 *     };
 *     ls_listen(&args->values[LISTEN], args->db, &server, &err);
 */
#ifndef LS_CLI_LISTEN_H
#define LS_CLI_LISTEN_H

#include "cli/options/command.h"
#include "http/server.h"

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

/* Starts the server that the three `values` describe, and says on stderr where it is. `*out` is
 * NULL if they give no address. They and `db` must outlast the server. */
int ls_listen(const struct ls_value *values, const char *db, struct ls_server **out,
              struct ls_error *err);

#endif
