/* A document as text that is safe to show in a terminal. */
#ifndef LS_JSON_PRINT_H
#define LS_JSON_PRINT_H

#include <jansson.h>

/* As json_dumps, which leaves DEL, C1 and bidirectional controls as they are; this escapes them. */
char *ls_json_print(const json_t *document, size_t flags);

#endif
