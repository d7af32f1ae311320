/* Reads the records that say what a sample ran for, and what it waited on. For the files of this
 * folder only. */
#ifndef LS_COLLECTOR_CONTEXT_H
#define LS_COLLECTOR_CONTEXT_H

#include "core/segment.h"

/* Both accept NULL, and return false unless the record says something. The text is valid UTF-8. */
bool ls_request_read(const struct ls_record *record, struct ls_request_facts *request);

enum { LS_TARGET_BYTES = 256 };

/* In words: "stdout, a pipe", "a socket" or a file's path. */
bool ls_call_target_read(const struct ls_record *record, char target[LS_TARGET_BYTES]);

#endif
