#include "query/budget.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/duration.h"
#include "core/metric.h"
#include "core/number.h"
#include "query/selector.h"

#define BOM "\ufeff"
#define NO_BREAK_SPACE "\u00a0"

enum { MOST_LINE_BYTES = 4096, MOST_LINES = 100000 };

static const struct {
    const char *text;
    unsigned allowed;
} relations[] = {
    {"<=", LS_LESS | LS_EQUAL},
    {">=", LS_GREATER | LS_EQUAL},
    {"==", LS_EQUAL},
    {"\u2264", LS_LESS | LS_EQUAL},
    {"\u2265", LS_GREATER | LS_EQUAL},
    {"<", LS_LESS},
    {">", LS_GREATER},
    {"=", LS_EQUAL},
};

static bool is(const char *text, const char *word) {
    return strcmp(text, word) == 0;
}

/* Digits with an optional fraction, and nothing else before `end`. */
static bool read_decimal(const char *text, const char *end, double *number) {
    char *stop;
    *number = strtod(text, &stop);
    return stop > text && stop == end && text + strspn(text, "0123456789.") == end;
}

/* p99.9 is also written p999. */
static bool read_quantile(const char *digits, double *q) {
    size_t length = strlen(digits);
    if (!read_decimal(digits, digits + length, q))
        return false;
    bool nines = strncmp(digits, "99", 2) == 0 && !strchr(digits, '.');
    for (size_t i = 0; i < (nines ? length : 2); i++)
        *q /= 10;
    return *q > 0 && *q <= 1;
}

static int parse_statistic(const char *name, struct ls_budget *budget, struct ls_error *err) {
    bool metric = budget->subject == LS_SUBJECT_METRIC;
    bool lag = metric && budget->which == LS_METRIC_LAG;
    budget->statistic = LS_STAT_QUANTILE;
    budget->q = is(name, "median") ? 0.5 : 1;
    if (is(name, "count") && !lag)
        budget->statistic = LS_STAT_COUNT;
    else if (is(name, "total") && !lag)
        budget->statistic = LS_STAT_TOTAL;
    else if (is(name, "mean") && metric)
        budget->statistic = LS_STAT_MEAN;
    else if (!is(name, "max") &&
             !(metric &&
               (is(name, "median") || (*name == 'p' && read_quantile(name + 1, &budget->q)))))
        return ls_fail(err, -EINVAL, "'%s' is not one of %s", name,
                       lag      ? "p50, p99, p99.9 and the like, max or mean"
                       : metric ? "p50, p99, p99.9 and the like, max, mean, total or count"
                                : "count, max or total");
    return 0;
}

static bool names_kind(const char *name, struct ls_budget *budget) {
    struct ls_selector selector = {0};
    if (ls_selector_set(&selector, "kind", name, NULL) < 0)
        return false;
    budget->subject = LS_SUBJECT_KIND;
    budget->which = selector.kind;
    return true;
}

/* What follows `stalls.`: a kind or `startup`, a statistic, or one and then the other. */
static int parse_stalls(char *rest, struct ls_budget *budget, struct ls_error *err) {
    const char *part = strsep(&rest, ".");
    budget->subject = part && is(part, "startup") ? LS_SUBJECT_STARTUP : LS_SUBJECT_STALLS;
    if (!part || budget->subject == LS_SUBJECT_STARTUP || names_kind(part, budget))
        return rest ? parse_statistic(rest, budget, err) : 0;
    if (!rest && parse_statistic(part, budget, NULL) == 0)
        return 0;
    struct ls_error why;
    ls_selector_set(&(struct ls_selector){0}, "kind", part, &why);
    return ls_fail(err, -EINVAL, "%s; or startup, count, max or total", why.message);
}

static int parse_subject(char *rest, const char *limit, struct ls_budget *budget,
                         struct ls_error *err) {
    const char *name = strsep(&rest, ".");
    int metric = ls_metric_find(name);
    if (is(name, "stalls"))
        return parse_stalls(rest, budget, err);
    if (is(name, "findings") && (!rest || is(rest, "count"))) {
        budget->subject = LS_SUBJECT_FINDINGS;
        return 0;
    }
    if (metric == LS_METRIC_BUSY && !rest && strchr(limit, '%')) {
        budget->subject = LS_SUBJECT_BUSY_SHARE;
        budget->statistic = LS_STAT_SHARE;
        return 0;
    }
    /* `gc` is both, and is the kind only when it is counted. */
    uint64_t count;
    bool counted = !rest && ls_number_parse(limit, &count, NULL) == 0;
    if ((metric < 0 || counted) && names_kind(name, budget))
        return rest ? parse_statistic(rest, budget, err) : 0;
    if (metric < 0) {
        struct ls_error why;
        ls_selector_set(&(struct ls_selector){0}, "metric", name, &why);
        return ls_fail(err, -EINVAL, "%s; or stalls, findings or a kind of stall", why.message);
    }
    budget->subject = LS_SUBJECT_METRIC;
    budget->which = (unsigned)metric;
    if (!rest)
        return ls_fail(err, -EINVAL, "say which figure, such as %s.p99 or %s.max", name, name);
    return parse_statistic(rest, budget, err);
}

static int parse_limit(const char *text, struct ls_budget *budget, struct ls_error *err) {
    if (budget->statistic == LS_STAT_SHARE) {
        if (!read_decimal(text, text + strlen(text) - 1, &budget->limit) || budget->limit > 100)
            return ls_fail(err, -EINVAL, "'%s' is not a share from 0%% to 100%%", text);
        budget->limit /= 100;
        return 0;
    }
    uint64_t number = 0;
    int rc = budget->statistic == LS_STAT_COUNT ? ls_number_parse(text, &number, err)
                                                : ls_duration_parse(text, &number, err);
    budget->limit = (double)number;
    return rc;
}

/* Copies without blanks and quotes, in lower case. Blanks between digits would join two numbers. */
static int normalize(const char *text, struct ls_budget *budget, struct ls_error *err) {
    size_t length = 0;
    for (bool gap = false; *text; text++) {
        bool no_break = strncmp(text, NO_BREAK_SPACE, 2) == 0;
        text += no_break;
        if (no_break || strchr(" \t\r\n'\"", *text)) {
            gap = true;
            continue;
        }
        if (gap && length && isdigit((unsigned char)*text) &&
            isdigit((unsigned char)budget->text[length - 1]))
            return ls_fail(err, -EINVAL, "it has a blank inside a number");
        if (length == sizeof(budget->text) - 1)
            return ls_fail(err, -EINVAL, "it is longer than %zu characters", length);
        budget->text[length++] = (char)tolower((unsigned char)*text);
        gap = false;
    }
    return 0;
}

static int parse(const char *typed, struct ls_budget *budget, struct ls_error *err) {
    int rc = normalize(typed, budget, err);
    if (rc < 0)
        return rc;
    char text[sizeof(budget->text)];
    memcpy(text, budget->text, sizeof(text));
    for (size_t i = 0; i < LS_COUNTOF(relations); i++) {
        char *relation = strstr(text, relations[i].text);
        if (!relation)
            continue;
        const char *limit = relation + strlen(relations[i].text);
        *relation = '\0';
        if (strpbrk(text, "<>=") || strpbrk(limit, "<>="))
            return ls_fail(err, -EINVAL, "it has more than one comparison; give each budget apart");
        budget->allowed = relations[i].allowed;
        rc = parse_subject(text, limit, budget, err);
        return rc < 0 ? rc : parse_limit(limit, budget, err);
    }
    return ls_fail(err, -EINVAL,
                   "it needs a limit, as in 'lag.p99<20ms'; in a shell, keep the quotes");
}

int ls_budgets_add(struct ls_budgets *budgets, const char *text, struct ls_error *err) {
    if (budgets->count == LS_MOST_BUDGETS)
        return ls_fail(err, -EINVAL, "there are more than %d budgets", LS_MOST_BUDGETS);
    struct ls_budget budget = {0};
    struct ls_error why;
    if (parse(text, &budget, &why) < 0)
        return ls_fail(err, -EINVAL, "bad budget '%.60s': %s", text, why.message);
    budgets->all[budgets->count++] = budget;
    return 0;
}

/* False at the end of the file, or with `*problem` set. A line ends at CR, LF or both. */
static bool read_line(FILE *file, char line[MOST_LINE_BYTES], const char **problem) {
    size_t length = 0;
    int c;
    while ((c = getc(file)) != EOF && c != '\n' && c != '\r') {
        if (c == '\0' || length == MOST_LINE_BYTES - 1) {
            *problem =
                c ? "the line is too long" : "this is not UTF-8 text; was it saved as UTF-16?";
            return false;
        }
        line[length++] = (char)c;
    }
    int next = c == '\r' ? getc(file) : '\n';
    if (next != '\n')
        ungetc(next, file);
    line[length] = '\0';
    *problem = ferror(file) ? strerror(errno) : NULL;
    return !*problem && (c != EOF || length > 0);
}

static int add_line(struct ls_budgets *budgets, const char *text, struct ls_error *err) {
    static const char word[] = "ignore";
    const char *start = text + strspn(text, " \t-"), *rest = start + strnlen(start, strlen(word));
    if (strncasecmp(start, word, strlen(word)) == 0 && strchr(" \t=:", *rest))
        return ls_ignores_add(&budgets->ignores, rest + strspn(rest, " \t=:"), err);
    return ls_budgets_add(budgets, text, err);
}

int ls_budgets_read(struct ls_budgets *budgets, FILE *file, const char *name,
                    struct ls_error *err) {
    size_t before = budgets->count + budgets->ignores.count;
    unsigned number = 1;
    const char *problem = NULL;
    for (char line[MOST_LINE_BYTES]; read_line(file, line, &problem); number++) {
        if (number > MOST_LINES)
            return ls_fail(err, -EINVAL, "%s has more than %d lines", name, MOST_LINES);
        char *text = line + (strncmp(line, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0);
        text[strcspn(text, "#")] = '\0';
        struct ls_error why;
        if (text[strspn(text, " \t" NO_BREAK_SPACE)] && add_line(budgets, text, &why) < 0)
            return ls_fail(err, -EINVAL, "%s:%u: %s", name, number, why.message);
    }
    if (problem)
        return ls_fail(err, -EINVAL, "%s:%u: %s", name, number, problem);
    return budgets->count + budgets->ignores.count > before
               ? 0
               : ls_fail(err, -EINVAL, "%s has no budgets", name);
}
