/* Tells versions of a source file apart, so that a report can know whether the file on disk is the
 * one that ran, although no source is stored. */
#ifndef LS_FINGERPRINT_H
#define LS_FINGERPRINT_H

#include "core/base.h"

/* What a frame has in place of a fingerprint. The numbers are part of the database format. */
enum {
    LS_FINGERPRINT_NONE,     /* Nothing is known of the text. */
    LS_FINGERPRINT_OTHER,    /* When the frame was collected, the file was not what ran. */
    LS_FINGERPRINT_DOUBTFUL, /* By then it had been touched, and nothing showed it to be the same.
                              */
    LS_FINGERPRINT_FIRST,
};

/* No larger file is quoted. */
enum { LS_SOURCE_MOST_BYTES = 32 << 20 };

/* At least LS_FINGERPRINT_FIRST. It leaves out what tools change when they copy a source into a
 * map: a byte order mark, carriage returns and blank space at the end. */
uint32_t ls_fingerprint(const char *text, size_t size);

#endif
