/* What the commands that read share. Output can wait for as long as a pager is open, so they close
 * the database before they print: an open one keeps a recording from ending as a single file. */
#ifndef LS_CLI_READER_H
#define LS_CLI_READER_H

#include "analysis/report.h"
#include "cli/options/command.h"
#include "render/json/values.h"
#include "render/text/terminal.h"

/* Evaluates `call`, which may use `store`, with the command's database open. Gives its result, or
 * the failure to open. */
#define LS_WITH_STORE(args, err, call)                                                             \
    __extension__({                                                                                \
        struct ls_store *store = NULL;                                                             \
        int result = ls_store_open((args)->db, LS_STORE_READ, &store, err);                        \
        if (result == 0)                                                                           \
            result = (call);                                                                       \
        ls_store_close(store);                                                                     \
        result;                                                                                    \
    })

/* Prints the document on stdout, and frees it. Returns the exit status. */
int ls_print_json(json_t *document);

#endif
