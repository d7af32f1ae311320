/* Tables that fit the terminal. Cells are made harmless like any other text. */
#ifndef LS_RENDER_TEXT_TABLE_H
#define LS_RENDER_TEXT_TABLE_H

#include "render/text/terminal.h"

struct libscols_table;

/* Headings end with NULL. One that starts with '>' is aligned right, and one that starts with '~'
 * is cut short when the table would be too wide. Returns NULL, which the others accept, when out
 * of memory. */
struct libscols_table *ls_table_new(const char *const *headings);
#define LS_TABLE(...) ls_table_new((const char *const[]){__VA_ARGS__, NULL})

/* Takes one cell for each heading, and copies them. */
void ls_table_add(struct libscols_table *table, const char *const *cells);
#define LS_ROW(table, ...) ls_table_add(table, (const char *const[]){__VA_ARGS__})

/* Prints the table, unless it has no rows, and frees it. */
void ls_table_print(struct ls_terminal *out, struct libscols_table *table);

#endif
