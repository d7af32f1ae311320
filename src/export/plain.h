/* Puts a program's names into formats that have no escapes of their own. */
#ifndef LS_EXPORT_PLAIN_H
#define LS_EXPORT_PLAIN_H

#include <stdio.h>

/* Writes `text` with a space for each control character, which could break a line, drive a
 * terminal or reorder text, and with `replacement` for each `special` byte. */
void ls_write_plain(FILE *out, const char *text, char special, const char *replacement);

#endif
