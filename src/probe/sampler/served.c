#include "probe/sampler/served.h"

#include <stdio.h>

static struct ls_known_request *find(struct ls_served_table *table, uint64_t id) {
    for (size_t i = 0; id && i < LS_COUNTOF(table->known); i++) {
        if (table->known[i].facts.id == id)
            return &table->known[i];
    }
    return NULL;
}

static bool is_same(const struct ls_request_facts *a, const struct ls_request_facts *b) {
    return strcmp(a->route, b->route) == 0 && strcmp(a->trace.span_id, b->trace.span_id) == 0;
}

/* A description can come before the sample that asked for it is collected, and has no header's
 * trace.
 */
void ls_served_learn(struct ls_served_table *table, const struct ls_request_facts *facts) {
    struct ls_known_request *known = find(table, facts->id);
    if (known && !*known->facts.trace.trace_id)
        known->facts.trace = facts->trace;
    else if (!known && facts->id)
        table->known[table->next++ % LS_COUNTOF(table->known)] =
            (struct ls_known_request){*facts, LS_NO_RECORD, 0};
}

void ls_served_post(struct ls_served_table *table, const struct ls_request_facts *facts) {
    /* Each pairs with its like in ls_served_collect. */
    if (table->post_count - LS_ACQUIRE(table->taken_count) == LS_COUNTOF(table->posted))
        return;
    table->posted[table->post_count % LS_COUNTOF(table->posted)] = *facts;
    LS_RELEASE(table->post_count, table->post_count + 1);
}

static struct ls_record_label label_of(const char *key, const char *value) {
    return (struct ls_record_label){key, value, (uint8_t)strlen(key), (uint8_t)strlen(value)};
}

static uint64_t write_record(struct ls_ring_writer *ring, const struct ls_request_facts *facts,
                             uint64_t stall_id) {
    struct {
        struct ls_request_record body;
        char labels[2 * LS_ROUTE_BYTES];
    } record = {{facts->id, stall_id}, ""};
    size_t size = ls_label_put(record.labels, 0, sizeof(record.labels),
                               label_of(LS_LABEL_ROUTE, facts->route));
    if (*facts->trace.trace_id) {
        char header[sizeof(facts->trace) + sizeof("00--00")];
        snprintf(header, sizeof(header), "00-%s-%s-00", facts->trace.trace_id,
                 facts->trace.span_id);
        size = ls_label_put(record.labels, size, sizeof(record.labels),
                            label_of(LS_LABEL_TRACEPARENT, header));
    }
    return ls_ring_write_labelled(ring, LS_RECORD_REQUEST, &record, sizeof(record.body) + size,
                                  size);
}

void ls_served_collect(struct ls_served_table *table, struct ls_ring_writer *ring) {
    for (uint32_t count = LS_ACQUIRE(table->post_count); table->taken_count != count;) {
        struct ls_request_facts facts =
            table->posted[table->taken_count % LS_COUNTOF(table->posted)];
        struct ls_known_request *known = find(table, facts.id);
        if (known && !*facts.trace.trace_id)
            facts.trace = known->facts.trace;
        if (known && !is_same(&known->facts, &facts)) {
            known->facts = facts;
            known->position = LS_NO_RECORD;
            if (known->stall_id)
                write_record(ring, &facts, known->stall_id);
        }
        ls_served_learn(table, &facts);
        LS_RELEASE(table->taken_count, table->taken_count + 1);
    }
}

uint64_t ls_served_write(struct ls_served_table *table, struct ls_ring_writer *ring, uint64_t id,
                         uint64_t stall_id) {
    struct ls_known_request *known = find(table, id);
    if (!known)
        return LS_NO_RECORD;
    if (!ls_ring_is_recent(ring, known->position))
        known->position = write_record(ring, &known->facts, 0);
    known->stall_id = stall_id ? stall_id : known->stall_id;
    return known->position;
}
