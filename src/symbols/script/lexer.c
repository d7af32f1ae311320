#include "symbols/script/lexer.h"

#include "symbols/position.h"

static bool take(struct ls_lexer *lexer, char first, char second) {
    bool found = lexer->end - lexer->at > 1 && lexer->at[0] == first && lexer->at[1] == second;
    lexer->at += found ? 2 : 0;
    return found;
}

static bool ends_line(char byte) {
    return byte == '\n' || byte == '\r';
}

static void skip_blanks(struct ls_lexer *lexer) {
    while (lexer->at < lexer->end) {
        if ((unsigned char)*lexer->at <= ' ') {
            lexer->at++;
        } else if (take(lexer, '/', '/') || take(lexer, '#', '!')) {
            while (lexer->at < lexer->end && !ends_line(*lexer->at))
                lexer->at++;
        } else if (take(lexer, '/', '*')) {
            const char *close = ls_slice_find(ls_slice_between(lexer->at, lexer->end), "*/");
            lexer->at = close ? close + 2 : lexer->end;
        } else {
            return;
        }
    }
}

/* Takes one byte of a string, template or regular expression; an escape gives a backslash. */
static char take_quoted(struct ls_lexer *lexer) {
    char byte = *lexer->at++;
    if (byte == '\\' && !take(lexer, '\r', '\n') && lexer->at < lexer->end)
        lexer->at++;
    return byte;
}

static int rest_of_string(struct ls_lexer *lexer, char quote) {
    while (lexer->at < lexer->end && !ends_line(*lexer->at) && take_quoted(lexer) != quote)
        continue;
    return LS_TOKEN_LITERAL;
}

static int rest_of_template(struct ls_lexer *lexer) {
    while (lexer->at < lexer->end) {
        if (take(lexer, '$', '{'))
            return LS_TOKEN_SUBSTITUTION;
        if (take_quoted(lexer) == '`')
            break;
    }
    return LS_TOKEN_LITERAL;
}

static int rest_of_regex(struct ls_lexer *lexer) {
    bool in_class = false;
    while (lexer->at < lexer->end && !ends_line(*lexer->at)) {
        char byte = take_quoted(lexer);
        if (byte == '/' && !in_class)
            break;
        in_class = byte == '[' || (in_class && byte != ']');
    }
    return LS_TOKEN_LITERAL;
}

static int operator_type(struct ls_lexer *lexer) {
    if (take(lexer, '=', '>'))
        return LS_TOKEN_ARROW;
    if (take(lexer, '+', '+') || take(lexer, '-', '-'))
        return LS_TOKEN_LITERAL;
    if (take(lexer, '?', '?') || take(lexer, '|', '|') || take(lexer, '&', '&')) {
        /* A logical assignment names a function as a plain one does. */
        bool assigns = lexer->at < lexer->end && *lexer->at == '=';
        lexer->at += assigns;
        return assigns ? '=' : LS_TOKEN_OPERATOR;
    }
    if (take(lexer, '=', '=') || take(lexer, '.', '.')) {
        lexer->at += lexer->at < lexer->end && *lexer->at == lexer->at[-1];
        return LS_TOKEN_OPERATOR;
    }
    /* In `a?.5:b` the dot belongs to the number. */
    if (lexer->end - lexer->at > 2 && !isdigit((unsigned char)lexer->at[2]) &&
        take(lexer, '?', '.'))
        return '.';
    return *lexer->at++;
}

static int token_type(struct ls_lexer *lexer, bool regex_allowed, bool in_substitution) {
    if (lexer->at == lexer->end)
        return LS_TOKEN_END;
    char first = *lexer->at;
    if (ls_is_word_byte(first)) {
        bool number = isdigit((unsigned char)first);
        while (lexer->at < lexer->end &&
               (ls_is_word_byte(*lexer->at) || (number && *lexer->at == '.')))
            lexer->at++;
        return number ? LS_TOKEN_LITERAL : LS_TOKEN_WORD;
    }
    bool string = first == '"' || first == '\'';
    bool template = first == '`' || (first == '}' && in_substitution);
    if (!string && !template && !(first == '/' && regex_allowed))
        return operator_type(lexer);
    lexer->at++;
    return string     ? rest_of_string(lexer, first)
           : template ? rest_of_template(lexer)
                      : rest_of_regex(lexer);
}

struct ls_lexer ls_lexer_of(struct ls_slice code) {
    ls_slice_skip(&code, LS_UTF8_BOM);
    return (struct ls_lexer){.at = code.data, .end = code.data + code.size, .counted = code.data};
}

struct ls_token ls_lexer_next(struct ls_lexer *lexer, bool regex_allowed, bool in_substitution) {
    skip_blanks(lexer);
    const char *start = lexer->at;
    uint64_t position = lexer->position;
    for (const char *at = lexer->counted; at < start; at++)
        position = ls_position_after(position, at, lexer->end);
    lexer->counted = start;
    lexer->position = position;

    int type = token_type(lexer, regex_allowed, in_substitution);
    return (struct ls_token){type, ls_slice_between(start, lexer->at), position};
}
