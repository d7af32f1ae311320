#include "cli/reader.h"

#include <stdlib.h>

#include "render/json/print.h"

int ls_print_json(json_t *document) {
    char *text = ls_json_print(document, JSON_INDENT(2));
    json_decref(document);
    if (!text) {
        ls_complain("out of memory");
        return LS_EXIT_FAILURE;
    }
    puts(text);
    free(text);
    return 0;
}
