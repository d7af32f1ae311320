#include "render/text/table.h"

#include <libsmartcols.h>
#include <stdlib.h>
#include <string.h>

enum { GAP = 2, NARROWEST = 8, MOST_COLUMNS = 16 };

struct libscols_table *ls_table_new(const char *const *headings) {
    struct libscols_table *table = scols_new_table();
    if (!table)
        return NULL;
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    scols_table_set_column_separator(table, "  ");
    scols_table_enable_noencoding(table, true);
    for (; *headings; headings++) {
        int flags = **headings == '>' ? SCOLS_FL_RIGHT : **headings == '~' ? SCOLS_FL_TRUNC : 0;
        scols_table_new_column(table, *headings + (flags != 0), 0, flags);
    }
    return table;
}

void ls_table_add(struct libscols_table *table, const char *const *cells) {
    struct libscols_line *line = table ? scols_table_new_line(table, NULL) : NULL;
    for (size_t i = 0; line && i < scols_table_get_ncols(table); i++)
        scols_line_set_data(line, i, ls_clip(cells[i], LS_COLUMNS, LS_KEEP_START).text);
}

static const char *cell_text(struct libscols_table *table, size_t row, size_t column) {
    const char *text =
        scols_cell_get_data(scols_line_get_cell(scols_table_get_line(table, row), column));
    return text ? text : "";
}

static unsigned column_width(struct libscols_table *table, size_t column) {
    unsigned width = ls_text_width(scols_column_get_name(scols_table_get_column(table, column)));
    for (size_t row = 0; row < scols_table_get_nlines(table); row++)
        width = LS_MAX(width, ls_text_width(cell_text(table, row, column)));
    return width;
}

/* The library would cut silently, and only on a terminal; this cuts the widest, with a mark. */
static void narrow(struct libscols_table *table) {
    size_t count = LS_MIN(scols_table_get_ncols(table), MOST_COLUMNS);
    unsigned widths[MOST_COLUMNS] = {0}, total = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned width = column_width(table, i);
        widths[i] = scols_column_is_trunc(scols_table_get_column(table, i)) ? width : 0;
        total += width + (i ? GAP : 0);
    }
    for (; total > LS_COLUMNS; total--) {
        unsigned *widest = widths;
        for (size_t i = 1; i < count; i++)
            widest = widths[i] > *widest ? &widths[i] : widest;
        if (*widest <= NARROWEST)
            break;
        --*widest;
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t row = 0; widths[i] && row < scols_table_get_nlines(table); row++)
            scols_line_set_data(scols_table_get_line(table, row), i,
                                ls_clip(cell_text(table, row, i), widths[i], LS_KEEP_START).text);
    }
}

void ls_table_print(struct ls_terminal *out, struct libscols_table *table) {
    char *text = NULL, *rest;
    if (table && !scols_table_is_empty(table)) {
        narrow(table);
        scols_print_table_to_string(table, &text);
    }
    for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        int length = (int)strlen(line);
        while (length > 0 && line[length - 1] == ' ')
            length--;
        ls_print(out, line == text ? LS_DIM : LS_PLAIN, "%.*s\n", length, line);
    }
    free(text);
    scols_unref_table(table);
}
