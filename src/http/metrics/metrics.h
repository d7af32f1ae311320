/* /metrics; docs/prometheus.md lists the families. */
#ifndef LS_HTTP_METRICS_H
#define LS_HTTP_METRICS_H

#include "http/request.h"

/* Protobuf or OpenMetrics if the scraper prefers one, and plain text otherwise. */
struct ls_reply ls_metrics_reply(const struct ls_request *request);

#endif
