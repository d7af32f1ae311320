#include "probe/node/request-table.h"

#include <strings.h>

#include "v8/values.h"

#define TRACEPARENT "traceparent"

enum { MOST_HEADERS = 64 };

static bool read_entry(const struct ls_heap *heap, ls_tagged value,
                       struct ls_request_entry *entry) {
    return ls_array_read(heap, value, 0, entry->fields, LS_ENTRY_FIELDS) == LS_ENTRY_FIELDS;
}

/* An id has its slot in its low bits, and by now the slot may be another request's. Node takes the
 * socket from a response as soon as it has finished, and its session from a stream. */
bool ls_request_table_find(const struct ls_request_table *table, uint32_t id,
                           struct ls_request_entry *entry) {
    const ls_tagged *fields = entry->fields;
    ls_tagged value;
    return id && ls_array_read(table->heap, table->array, id % LS_REQUEST_SLOTS, &value, 1) &&
           read_entry(table->heap, value, entry) &&
           fields[LS_ENTRY_ID] == ls_tagged_of_integer((int32_t)id) &&
           ls_tagged_is_object(fields[LS_ENTRY_SOCKET]) &&
           ls_object_has_value(table->heap, fields[LS_ENTRY_RESPONSE], fields[LS_ENTRY_SOCKET]);
}

static struct ls_trace_context read_trace(const struct ls_heap *heap, ls_tagged headers) {
    ls_tagged list[2 * MOST_HEADERS];
    char text[128] = "";
    size_t count = ls_array_read(heap, headers, 0, list, LS_COUNTOF(list));
    for (size_t i = 0; i + 1 < count; i += 2) {
        if (ls_heap_string_length(heap, list[i]) != strlen(TRACEPARENT))
            continue;
        ls_heap_read_text(heap, list[i], text, sizeof(text));
        if (strcasecmp(text, TRACEPARENT) == 0) {
            ls_heap_read_text(heap, list[i + 1], text, sizeof(text));
            return ls_trace_context_parse(text);
        }
    }
    return (struct ls_trace_context){0};
}

bool ls_request_table_describe(const struct ls_request_table *table,
                               const struct ls_request_entry *entry,
                               struct ls_request_facts *facts) {
    char text[LS_URL_BYTES];
    ls_heap_read_text(table->heap, entry->fields[LS_ENTRY_METHOD], text, sizeof(text));
    if (!ls_route_begin(facts->route, text) ||
        !ls_heap_read_text(table->heap, entry->fields[LS_ENTRY_URL], text, sizeof(text)))
        return false;
    ls_route_add_path(facts->route, text);
    facts->trace = read_trace(table->heap, entry->fields[LS_ENTRY_HEADERS]);
    return true;
}

void ls_request_table_list(const struct ls_request_table *table, struct ls_request_list *list) {
    ls_tagged values[LS_COUNTOF(list->all)];
    size_t slots = ls_array_read(table->heap, table->array, 0, values, LS_COUNTOF(values));
    struct ls_request_entry entry;
    list->count = 0;
    for (size_t slot = 0; slot < slots; slot++) {
        if (read_entry(table->heap, values[slot], &entry))
            list->all[list->count++] = (struct ls_listed_request){
                (uint32_t)ls_tagged_integer(entry.fields[LS_ENTRY_ID]),
                entry.fields[LS_ENTRY_REQUEST], entry.fields[LS_ENTRY_RESPONSE]};
    }
}
