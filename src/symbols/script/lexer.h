/* Splits JavaScript into tokens, closely enough to match its brackets. Accepts any bytes. */
#ifndef LS_SYMBOLS_LEXER_H
#define LS_SYMBOLS_LEXER_H

#include "symbols/slice.h"

/* Punctuation that matters has its own character as its type. */
enum ls_token_type {
    LS_TOKEN_END = 0,
    LS_TOKEN_WORD = 256, /* An identifier, a keyword or a private name. */
    LS_TOKEN_LITERAL,    /* Also `++` and `--`, since a slash after them divides too. */
    LS_TOKEN_ARROW,
    LS_TOKEN_SUBSTITUTION, /* A template up to its next `${`. */
    LS_TOKEN_OPERATOR,
};

struct ls_token {
    int type;
    struct ls_slice text;
    uint64_t position;
};

struct ls_lexer {
    const char *at, *end;
    const char *counted; /* The byte that `position` stands for. */
    uint64_t position;
};

struct ls_lexer ls_lexer_of(struct ls_slice code);

/* Only the caller knows whether a slash here would start a regular expression, and whether a `}`
 * would go back into a template. */
struct ls_token ls_lexer_next(struct ls_lexer *lexer, bool regex_allowed, bool in_substitution);

static inline bool ls_is_word_byte(char byte) {
    return (unsigned char)((byte | 0x20) - 'a') < 26 || (unsigned char)(byte - '0') < 10 ||
           byte == '_' || byte == '$' || byte == '#' || byte == '\\' || (byte & 0x80);
}

#endif
