#include "cli/reader.h"

int ls_print_json(json_t *document) {
    if (!document) {
        ls_complain("out of memory");
        return LS_EXIT_FAILURE;
    }
    json_dumpf(document, stdout, LS_JSON_FLAGS | JSON_INDENT(2));
    putchar('\n');
    json_decref(document);
    return 0;
}
