/* Exports, sent as they are written. */
#ifndef LS_HTTP_DOWNLOAD_H
#define LS_HTTP_DOWNLOAD_H

#include "http/parameters.h"

/* A failure before the first bytes is an error reply. One after them breaks the connection without
 * the last chunk, so that no client takes a part for the whole. */
struct ls_reply ls_download(const struct ls_request *request,
                            const struct ls_parameters *parameters);

#endif
