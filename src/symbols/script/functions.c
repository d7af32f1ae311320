/* No parser is needed: `) {` opens a function unless a keyword such as `if` came before the `(`,
 * `=>` always does, and a name is among the few tokens before. Callers compare the name with the
 * engine's, so a wrong guess at one does no harm. */
#include "symbols/script/functions.h"

#include "core/hash.h"
#include "symbols/position.h"
#include "symbols/script/lexer.h"

enum { MOST_DEPTH = 4096, MOST_FUNCTIONS = 2 << 20 };

enum keyword {
    KEYWORD_NONE,
    KEYWORD_ASYNC,
    KEYWORD_CLASS,
    KEYWORD_CONTROL, /* Its parentheses are followed by a statement. */
    KEYWORD_FUNCTION,
    KEYWORD_INFIX,
    KEYWORD_PREFIX, /* An expression follows. */
};

enum scope_type { SCOPE_PLAIN, SCOPE_CONTROL, SCOPE_BODY, SCOPE_CLASS, SCOPE_CONCISE };

/* An open bracket, or the body of an arrow function that has no braces. */
struct scope {
    int opener;
    enum scope_type type;
    bool in_substitution;           /* A `}` here goes back into a template. */
    unsigned conditions;            /* How many `?` still await their `:`. */
    struct ls_js_function function; /* The one that it belongs to, or that may follow it. */
    bool class_follows;             /* The next `{` in it opens the class in `class_head`. */
    struct ls_js_head class_head;
};

/* A token and what was made of it. */
struct seen {
    struct ls_token token;
    enum keyword keyword;
    struct ls_js_head head; /* Of the function that it would be part of. */
    bool declaring;         /* It is `function`, or the `*` or name after that. */
    struct ls_token base;   /* The first word of `a.b.c`. */
};

struct scanner {
    struct ls_js_functions *functions;
    struct ls_js_statements *statements;
    LS_ARRAY(struct scope) scopes; /* Never empty. */
    struct seen last, before_last;
    struct scope closed; /* The latest parentheses. */
    bool failed;
};

static uint64_t hash_of(struct ls_slice text) {
    return ls_hash(0, text.data, text.size) | 1;
}

bool ls_js_word_is(const struct ls_js_word *word, struct ls_slice text) {
    return word->hash == hash_of(text);
}

static struct ls_js_word word_of(const struct ls_token *token) {
    return (struct ls_js_word){token->position, hash_of(token->text)};
}

static enum keyword keyword_of(struct ls_slice word) {
    static const struct {
        char text[11];
        enum keyword keyword;
    } keywords[] = {
        {"async", KEYWORD_ASYNC},   {"await", KEYWORD_PREFIX},  {"case", KEYWORD_PREFIX},
        {"catch", KEYWORD_CONTROL}, {"class", KEYWORD_CLASS},   {"default", KEYWORD_PREFIX},
        {"delete", KEYWORD_PREFIX}, {"do", KEYWORD_PREFIX},     {"else", KEYWORD_PREFIX},
        {"extends", KEYWORD_INFIX}, {"for", KEYWORD_CONTROL},   {"function", KEYWORD_FUNCTION},
        {"if", KEYWORD_CONTROL},    {"in", KEYWORD_INFIX},      {"instanceof", KEYWORD_INFIX},
        {"new", KEYWORD_PREFIX},    {"return", KEYWORD_PREFIX}, {"switch", KEYWORD_CONTROL},
        {"throw", KEYWORD_PREFIX},  {"typeof", KEYWORD_PREFIX}, {"void", KEYWORD_PREFIX},
        {"while", KEYWORD_CONTROL}, {"with", KEYWORD_CONTROL},  {"yield", KEYWORD_PREFIX},
    };
    if (word.size < 2 || word.size >= sizeof(keywords[0].text))
        return KEYWORD_NONE;
    for (size_t i = 0; i < LS_COUNTOF(keywords) && keywords[i].text[0] <= word.data[0]; i++) {
        if (keywords[i].text[0] == word.data[0] && ls_slice_is(word, keywords[i].text))
            return keywords[i].keyword;
    }
    return KEYWORD_NONE;
}

static struct scope *innermost(const struct scanner *scanner) {
    return &scanner->scopes.items[scanner->scopes.count - 1];
}

static bool ended_an_operand(const struct scanner *scanner) {
    const struct seen *last = &scanner->last;
    if (last->token.type == LS_TOKEN_WORD)
        return last->keyword != KEYWORD_PREFIX && last->keyword != KEYWORD_INFIX;
    if (last->token.type == ')')
        return scanner->closed.type != SCOPE_CONTROL;
    return last->token.type == LS_TOKEN_LITERAL || last->token.type == ']';
}

/* Works out which function `now` would begin or continue. */
static void follow_head(const struct scanner *scanner, struct seen *now) {
    const struct seen *last = &scanner->last, *target = &scanner->before_last;
    int type = now->token.type;
    bool named = type == LS_TOKEN_WORD && now->keyword != KEYWORD_INFIX &&
                 (last->declaring || last->keyword == KEYWORD_CLASS);
    now->declaring =
        now->keyword == KEYWORD_FUNCTION || (last->declaring && (named || type == '*'));

    if (last->declaring || last->keyword == KEYWORD_ASYNC || last->keyword == KEYWORD_CLASS) {
        now->head = last->head;
        if (named)
            now->head =
                (struct ls_js_head){.start = last->head.start, .name = word_of(&now->token)};
        return;
    }
    now->head = (struct ls_js_head){.start = now->token.position};
    if ((last->token.type == '=' || last->token.type == ':') &&
        target->token.type == LS_TOKEN_WORD) {
        now->head.name = word_of(&target->token);
        now->head.base = word_of(&target->base);
    } else if (last->token.type == '(') {
        now->head.name = last->head.name;
        now->head.base = last->head.base;
    }
}

static void open_scope(struct scanner *scanner, int opener, enum scope_type type,
                       const struct ls_js_function *function) {
    struct scope scope = {.opener = opener, .type = type, .function = *function};
    scope.in_substitution = type == SCOPE_CONCISE ? innermost(scanner)->in_substitution
                                                  : opener == LS_TOKEN_SUBSTITUTION;
    if (scanner->scopes.count == MOST_DEPTH || !LS_ARRAY_PUSH(scanner->scopes, scope))
        scanner->failed = true;
}

static void close_scope(struct scanner *scanner, int opener, uint64_t position) {
    struct scope *scope = innermost(scanner);
    if (scope->opener != opener) {
        scanner->failed = true;
        return;
    }
    scanner->scopes.count--;
    if (opener == '(')
        scanner->closed = *scope;
    if (scope->type != SCOPE_BODY && scope->type != SCOPE_CONCISE)
        return;
    scope->function.end = position;
    if (scanner->functions->list.count == MOST_FUNCTIONS ||
        !LS_ARRAY_PUSH(scanner->functions->list, scope->function))
        scanner->failed = true;
}

static void open_parentheses(struct scanner *scanner, const struct seen *now) {
    const struct seen *last = &scanner->last;
    const struct scope *outer = innermost(scanner);
    struct ls_js_function function = {.parameters = now->token.position, .head = now->head};
    if (last->keyword == KEYWORD_ASYNC) {
        function.parameters = last->token.position;
    } else if (last->token.type == LS_TOKEN_WORD && !last->declaring && !last->keyword) {
        function.head = (struct ls_js_head){last->token.position, .name = word_of(&last->token)};
        if (outer->type == SCOPE_CLASS && ls_slice_is(last->token.text, "constructor"))
            function.head.name = outer->function.head.name;
    }
    bool control =
        outer->type != SCOPE_CLASS &&
        (last->keyword == KEYWORD_CONTROL ||
         (last->keyword == KEYWORD_PREFIX && scanner->before_last.keyword == KEYWORD_CONTROL));
    open_scope(scanner, '(', control ? SCOPE_CONTROL : SCOPE_PLAIN, &function);
}

/* The function whose parameters come just before the `=>` in `scanner->last`. */
static struct ls_js_function arrow_function(const struct scanner *scanner) {
    const struct seen *parameter = &scanner->before_last;
    if (parameter->token.type == ')')
        return scanner->closed.function;
    return (struct ls_js_function){.parameters = parameter->head.start, .head = parameter->head};
}

static void open_braces(struct scanner *scanner) {
    struct scope *outer = innermost(scanner);
    struct ls_js_function function = {0};
    enum scope_type type = SCOPE_PLAIN;
    if (outer->class_follows) {
        outer->class_follows = false;
        function.head = outer->class_head;
        type = SCOPE_CLASS;
    } else if (scanner->last.token.type == LS_TOKEN_ARROW) {
        function = arrow_function(scanner);
        type = SCOPE_BODY;
    } else if (scanner->last.token.type == ')' && scanner->closed.type != SCOPE_CONTROL) {
        function = scanner->closed.function;
        type = SCOPE_BODY;
    }
    open_scope(scanner, '{', type, &function);
}

static bool closes_substitution(const struct ls_token *token) {
    return token->type >= LS_TOKEN_WORD && token->text.data[0] == '}';
}

static bool ends_concise_body(const struct scanner *scanner, const struct seen *now) {
    const struct ls_token *last = &scanner->last.token;
    switch (now->token.type) {
    case LS_TOKEN_END:
    case ',':
    case ';':
    case ')':
    case ']':
    case '}':
        return true;
    case ':':
        return innermost(scanner)->conditions == 0;
    case LS_TOKEN_WORD: /* A new statement, with no semicolon before it. */
        return now->keyword != KEYWORD_INFIX && (ended_an_operand(scanner) || last->type == '}') &&
               ls_position_line(now->token.position) > ls_position_line(last->position);
    default:
        return closes_substitution(&now->token);
    }
}

static void track_scopes(struct scanner *scanner, const struct seen *now) {
    const struct ls_token *token = &now->token;
    if (closes_substitution(token))
        close_scope(scanner, LS_TOKEN_SUBSTITUTION, token->position);

    struct scope *scope = innermost(scanner);
    if (scanner->last.keyword == KEYWORD_CLASS &&
        (token->type == LS_TOKEN_WORD || token->type == '{')) {
        scope->class_follows = true;
        scope->class_head = now->head;
    }
    switch (token->type) {
    case '(':
        open_parentheses(scanner, now);
        break;
    case '{':
        open_braces(scanner);
        break;
    case '[':
    case LS_TOKEN_SUBSTITUTION:
        open_scope(scanner, token->type, SCOPE_PLAIN, &(struct ls_js_function){0});
        break;
    case ')':
        close_scope(scanner, '(', token->position);
        break;
    case ']':
        close_scope(scanner, '[', token->position);
        break;
    case '}':
        close_scope(scanner, '{', token->position);
        break;
    case '?':
        scope->conditions++;
        break;
    case ':':
        scope->conditions -= scope->conditions > 0;
        break;
    default:
        break;
    }
}

static void note_statement(struct scanner *scanner, const struct seen *now) {
    struct ls_js_statements *statements = scanner->statements;
    const struct ls_token *word = &scanner->last.token;
    if (!statements || now->token.type != '(' || word->type != LS_TOKEN_WORD ||
        scanner->last.declaring)
        return;
    if (scanner->last.keyword != KEYWORD_CONTROL)
        scanner->failed |= !LS_ARRAY_PUSH(statements->calls, word_of(word));
    else if (ls_slice_is(word->text, "for") || ls_slice_is(word->text, "while"))
        scanner->failed |= !LS_ARRAY_PUSH(statements->loops, word->position);
}

static void scan_token(struct scanner *scanner, struct ls_lexer *lexer) {
    const struct seen *last = &scanner->last;
    struct seen now = {.token = ls_lexer_next(lexer, !ended_an_operand(scanner),
                                              innermost(scanner)->in_substitution)};
    bool member = last->token.type == '.';
    if (now.token.type == LS_TOKEN_WORD && !member)
        now.keyword = keyword_of(now.token.text);
    now.base = member ? scanner->before_last.base : now.token;
    follow_head(scanner, &now);

    if (last->token.type == LS_TOKEN_ARROW && now.token.type != '{') {
        struct ls_js_function function = arrow_function(scanner);
        open_scope(scanner, LS_TOKEN_ARROW, SCOPE_CONCISE, &function);
    }
    while (innermost(scanner)->type == SCOPE_CONCISE && ends_concise_body(scanner, &now))
        close_scope(scanner, LS_TOKEN_ARROW, ls_minus(now.token.position, 1));
    track_scopes(scanner, &now);
    note_statement(scanner, &now);

    scanner->before_last = scanner->last;
    scanner->last = now;
}

void ls_js_functions_scan(struct ls_js_functions *functions, struct ls_js_statements *statements,
                          struct ls_slice code) {
    struct scanner scanner = {
        .functions = functions, .statements = statements, .last.token.type = ';'};
    struct ls_lexer lexer = ls_lexer_of(code);
    open_scope(&scanner, LS_TOKEN_END, SCOPE_PLAIN, &(struct ls_js_function){0});
    while (!scanner.failed && scanner.last.token.type != LS_TOKEN_END)
        scan_token(&scanner, &lexer);
    if (scanner.failed || scanner.scopes.count != 1) {
        functions->list.count = 0;
        if (statements)
            statements->loops.count = 0;
    }
    free(scanner.scopes.items);
}

const struct ls_js_function *ls_js_function_at(const struct ls_js_functions *functions,
                                               uint64_t position) {
    size_t ended = position > 0 ? LS_ARRAY_RANK(functions->list, position - 1) : 0;
    for (size_t i = ended; i < functions->list.count; i++) {
        if (functions->list.items[i].parameters <= position)
            return &functions->list.items[i];
    }
    return NULL;
}
