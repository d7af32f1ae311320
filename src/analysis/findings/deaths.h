/* The processes that died of a signal, which a report leads with. */
#ifndef LS_QUERY_DEATHS_H
#define LS_QUERY_DEATHS_H

#include <jansson.h>

#include "query/scope.h"

/* The report's `deaths`, or null if there were none in the scope's window. */
json_t *ls_deaths_json(struct ls_scope *scope);

#endif
