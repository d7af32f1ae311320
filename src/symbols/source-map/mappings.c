#include "symbols/source-map/mappings.h"

#include "symbols/position.h"
#include "symbols/source-map/base64.h"

enum { SAVE_EVERY = 64, MOST_FIELDS = 5 };
enum step { STEP_SEGMENT, STEP_END, STEP_BROKEN };

/* Adds one VLQ number to `value`, which must stay within 0 to INT32_MAX. */
static bool add_delta(struct ls_slice text, uint32_t *at, uint32_t *value) {
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 35 && *at < text.size; shift += 5) {
        unsigned digit = ls_base64_digits[(unsigned char)text.data[(*at)++]];
        if (digit-- == 0)
            return false;
        bits |= (uint64_t)(digit & 31) << shift;
        if (digit < 32) {
            uint64_t sum = bits & 1 ? *value - (bits >> 1) : *value + (bits >> 1);
            *value = (uint32_t)sum;
            return sum <= INT32_MAX;
        }
    }
    return false;
}

static bool at_separator(struct ls_slice text, uint32_t at) {
    return text.data[at] == ',' || text.data[at] == ';';
}

static enum step advance(struct ls_slice text, struct ls_mapping *mapping) {
    uint32_t at = mapping->next;
    uint32_t line = ls_position_line(mapping->generated);
    uint32_t column = ls_position_column(mapping->generated);
    for (; at < text.size && at_separator(text, at); at++) {
        if (text.data[at] == ';') {
            line++;
            column = 0;
        }
    }
    if (at == text.size)
        return STEP_END;

    uint32_t *fields[MOST_FIELDS] = {&column, &mapping->source, &mapping->line, &mapping->column,
                                     &mapping->name};
    uint32_t count = 0;
    for (; at < text.size && !at_separator(text, at); count++) {
        if (count == MOST_FIELDS || !add_delta(text, &at, fields[count]))
            return STEP_BROKEN;
    }
    mapping->generated = ls_position(line, column);
    mapping->fields = count;
    mapping->next = at;
    return count == 2 || count == 3 ? STEP_BROKEN : STEP_SEGMENT;
}

bool ls_mappings_index(struct ls_mappings *mappings) {
    struct ls_mapping mapping = {0};
    for (size_t count = 0;; count++) {
        uint64_t before = mapping.generated;
        enum step step = advance(mappings->text, &mapping);
        if (step != STEP_SEGMENT)
            return step == STEP_END;
        mappings->unsorted |= mapping.generated < before;
        if (count % SAVE_EVERY == 0 && !LS_ARRAY_PUSH(mappings->saved, mapping))
            return false;
    }
}

bool ls_mappings_find(const struct ls_mappings *mappings, uint64_t position,
                      struct ls_mapping *out) {
    uint64_t line_start = ls_position(ls_position_line(position), 0);
    uint64_t first = mappings->unsorted ? line_start : position;
    uint64_t last = mappings->unsorted ? line_start + UINT32_MAX : position;
    size_t rank = first > 0 ? LS_ARRAY_RANK(mappings->saved, first - 1) : 0;
    if (mappings->saved.count == 0)
        return false;

    bool found = false;
    struct ls_mapping mapping = mappings->saved.items[rank > 0 ? rank - 1 : 0];
    do {
        if (mapping.generated < line_start || mapping.generated > position)
            continue;
        /* Of several segments at one place, the one that says most. */
        if (!found || mapping.generated > out->generated ||
            (mapping.generated == out->generated && mapping.fields > out->fields))
            *out = mapping;
        found = true;
    } while (mapping.generated <= last && advance(mappings->text, &mapping) == STEP_SEGMENT);
    return found;
}
