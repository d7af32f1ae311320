/* Reads that cannot fault. */
#ifndef LS_PEEK_H
#define LS_PEEK_H

#include "probe/host/object.h"
#include "target/target.h"

/* Copies from this process's memory up to the first unreadable page, and returns how many bytes
 * that was. Safe in a signal handler, but changes errno. */
size_t ls_peek(uintptr_t address, void *into, size_t size);

/* Whether ls_peek can read anything at all. */
bool ls_peek_works(void);

/* For a thread with a table of descriptors of its own: ls_peek may keep some open in it. */
void ls_peek_may_keep_descriptors(void);

/* Returns 0 if the word is unreadable. */
uint64_t ls_peek_word(uintptr_t address);

/* This process as a target, with the symbols of `object`, which must outlive it. */
struct ls_target ls_peek_target(struct ls_object *object);

/* Reads the start of a file as a string, which is empty on failure, and returns its length. */
size_t ls_peek_file(const char *path, char *text, size_t size);

#endif
