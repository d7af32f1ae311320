/* Finds the name that a mistyped word was meant to be. */
#ifndef LS_CLI_OPTIONS_SUGGEST_H
#define LS_CLI_OPTIONS_SUGGEST_H

/* Set `typed` and zero the rest. `best` stays NULL until a name comes close. */
struct ls_suggestion {
    const char *typed, *best;
    unsigned distance;
};

void ls_suggest(struct ls_suggestion *suggestion, const char *name);

#endif
