/* Reads the table that requests.cjs keeps, under the conditions in v8/heap.h. */
#ifndef LS_REQUEST_TABLE_H
#define LS_REQUEST_TABLE_H

#include "probe/node/requests.h"
#include "v8/heap.h"

struct ls_request_table {
    const struct ls_heap *heap;
    ls_tagged array;
};

struct ls_request_entry {
    ls_tagged fields[LS_ENTRY_FIELDS];
};

/* Returns false unless that request is in flight. */
bool ls_request_table_find(const struct ls_request_table *table, uint32_t id,
                           struct ls_request_entry *entry);

/* Sets all but the id. Returns false if it has no method or no path. */
bool ls_request_table_describe(const struct ls_request_table *table,
                               const struct ls_request_entry *entry,
                               struct ls_request_facts *facts);

/* The requests of the table's first slots, in flight or not. */
struct ls_request_list {
    size_t count;
    struct ls_listed_request {
        uint32_t id;
        ls_tagged request, response;
    } all[256];
};

/* This takes a microsecond or two for each. */
void ls_request_table_list(const struct ls_request_table *table, struct ls_request_list *list);

#endif
