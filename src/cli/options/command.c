#include "cli/options/command.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/options/suggest.h"
#include "core/duration.h"
#include "core/format.h"
#include "core/number.h"
#include "render/text/report.h"

enum { RUN, LOOP, SERVICE, SINCE, UNTIL, JSON, DB, HELP, SHARED_COUNT };

static const struct {
    unsigned needs;
    struct ls_option option;
} shared[SHARED_COUNT] = {
    [RUN] = {LS_TAKES_SELECTOR,
             {"run", "This run, or `previous` (default: the latest)", LS_OPTION_SELECTOR,
              .value_name = "ID"}},
    [LOOP] = {LS_TAKES_SELECTOR,
              {"loop", "Only this loop", LS_OPTION_SELECTOR, .value_name = "ID"}},
    [SERVICE] = {LS_TAKES_SELECTOR,
                 {"service", "Only this service's loops", LS_OPTION_SELECTOR,
                  .value_name = "NAME"}},
    [SINCE] = {LS_TAKES_SELECTOR,
               {"since", "From 15m (ago), +2s (into the run), 10:00 or 2027-01-02T10:00",
                LS_OPTION_SELECTOR, .value_name = "TIME"}},
    [UNTIL] = {LS_TAKES_SELECTOR,
               {"until", "Up to this time", LS_OPTION_SELECTOR, .value_name = "TIME"}},
    [JSON] = {LS_TAKES_JSON, {"json", "Print JSON", .type = LS_OPTION_FLAG}},
    [DB] = {0,
            {"db", "The database (default: $LOOPSCOPE_DB, else loopscope.db)", LS_OPTION_TEXT,
             .value_name = "FILE"}},
    [HELP] = {0, {"help", "Print this help", .letter = 'h'}},
};

enum { MOST_SLOTS = LS_MOST_OPTIONS + SHARED_COUNT, FIRST_LONG_CODE = 256, HELP_COLUMN = 22 };

/* A command's own options followed by the shared ones that it takes. */
struct parser {
    struct ls_args args;
    struct ls_value shared_values[SHARED_COUNT];
    size_t count;
    const struct ls_option *options[MOST_SLOTS];
    struct ls_value *values[MOST_SLOTS];
};

int ls_usage_error(const struct ls_args *args, const char *format, ...) {
    char message[600];
    va_list list;
    va_start(list, format);
    vsnprintf(message, sizeof(message), format, list);
    va_end(list);
    ls_complain("%s (see `loopscope %s --help`)", message, args->command->name);
    return LS_EXIT_USAGE;
}

int ls_command_fail(int code, const struct ls_error *err) {
    ls_complain("%s", err->message);
    return code == -EINVAL ? LS_EXIT_USAGE : LS_EXIT_FAILURE;
}

static void list_options(struct parser *parser) {
    const struct ls_command *command = parser->args.command;
    for (size_t i = 0; i < command->option_count; i++) {
        parser->options[parser->count] = &command->options[i];
        parser->values[parser->count++] = &parser->args.values[i];
    }
    for (size_t i = 0; i < SHARED_COUNT; i++) {
        if ((command->takes & shared[i].needs) != shared[i].needs ||
            (i == DB && command->takes & LS_TAKES_NO_DB))
            continue;
        parser->options[parser->count] = &shared[i].option;
        parser->values[parser->count++] = &parser->shared_values[i];
    }
}

static void print_option(struct ls_terminal *out, const struct ls_option *option) {
    ls_print(out, LS_PLAIN, "  ");
    if (option->letter)
        ls_print(out, LS_BOLD, "-%c, ", option->letter);
    ls_print(out, LS_BOLD, "--%s", option->name);
    if (option->type != LS_OPTION_FLAG)
        ls_print(out, LS_PLAIN, " %s", option->value_name);
    if (out->column + 2 > HELP_COLUMN)
        ls_print(out, LS_PLAIN, "\n");
    if (option->fallback)
        ls_paragraph(out, LS_PLAIN, HELP_COLUMN, "%s (default: %s)", option->help,
                     option->fallback);
    else
        ls_paragraph(out, LS_PLAIN, HELP_COLUMN, "%s", option->help);
}

static void print_help(const struct parser *parser) {
    const struct ls_command *command = parser->args.command;
    struct ls_terminal out = ls_terminal_of(stdout);
    ls_print(&out, LS_BOLD, "Usage:");
    ls_print(&out, LS_PLAIN, " loopscope %s [OPTION...]%s%s\n\n", command->name,
             command->operands ? " " : "", command->operands ? command->operands : "");
    ls_paragraph(&out, LS_PLAIN, 0, "%s.", command->summary);
    for (const char *at = command->description; at && *at; at += strspn(at, "\n")) {
        int length = (int)strcspn(at, "\n");
        ls_print(&out, LS_PLAIN, "\n");
        ls_paragraph(&out, LS_PLAIN, 0, "%.*s", length, at);
        at += length;
    }
    ls_print(&out, LS_BOLD, "\nOptions:\n");
    for (size_t i = 0; i < parser->count; i++)
        print_option(&out, parser->options[i]);
    ls_print(&out, LS_BOLD, "\nExamples:\n");
    for (const char *at = command->example; at && *at; at += strspn(at, "\n")) {
        int length = (int)strcspn(at, "\n");
        ls_print(&out, LS_PLAIN, "  %.*s\n", length, at);
        at += length;
    }
}

static int check_bounds(const struct ls_option *option, uint64_t number, struct ls_error *err) {
    bool low = number < option->least;
    if (!low && (!option->most || number <= option->most))
        return 0;
    uint64_t bound = low ? option->least : option->most;
    struct ls_text text =
        option->type == LS_OPTION_DURATION ? ls_format_ns((double)bound) : ls_format_count(bound);
    return ls_fail(err, -EINVAL, "must be at %s %s", low ? "least" : "most", text.text);
}

static int parse_value(const struct ls_option *option, const char *text, struct ls_value *value,
                       struct ls_selector *selector, struct ls_error *err) {
    value->text = text;
    if (option->type == LS_OPTION_FLAG || (!text && option->may_lack_value))
        return 0;
    if (!text || !*text)
        return ls_fail(err, -EINVAL, "needs a value");
    if (option->type == LS_OPTION_TEXT)
        return 0;
    if (option->type == LS_OPTION_SELECTOR)
        return ls_selector_set(selector, option->name, text, err);
    int rc = option->type == LS_OPTION_DURATION ? ls_duration_parse(text, &value->number, err)
                                                : ls_number_parse(text, &value->number, err);
    return rc < 0 ? rc : check_bounds(option, value->number, err);
}

static int take_value(struct parser *parser, size_t slot, const char *text) {
    struct ls_error err;
    const struct ls_option *option = parser->options[slot];
    if (parse_value(option, text, parser->values[slot], &parser->args.selector, &err) == 0)
        return 0;
    ls_complain("--%s: %s", option->name, err.message);
    return LS_EXIT_USAGE;
}

static int take_option(struct parser *parser, size_t slot, const char *text) {
    /* getopt would have `--html --json` write a file named --json. */
    if (parser->options[slot]->type != LS_OPTION_FLAG && text && strncmp(text, "--", 2) == 0)
        return ls_usage_error(&parser->args, "--%s needs a value, not '%s'",
                              parser->options[slot]->name, text);
    struct ls_value *value = parser->values[slot];
    const char **all = reallocarray(value->all, value->given + 1, sizeof(*all));
    if (!all) {
        ls_complain("out of memory");
        return LS_EXIT_FAILURE;
    }
    value->all = all;
    all[value->given++] = text;
    return take_value(parser, slot, text);
}

/* `code` is what getopt gives for an option. Returns `parser->count` if there is none. */
static size_t slot_of(const struct parser *parser, int code) {
    if (code >= FIRST_LONG_CODE)
        return (size_t)(code - FIRST_LONG_CODE);
    size_t slot = 0;
    while (slot < parser->count && (!code || parser->options[slot]->letter != code))
        slot++;
    return slot;
}

static int refuse_option(const struct parser *parser, const char *word) {
    size_t slot = slot_of(parser, optopt);
    if (slot < parser->count) {
        const struct ls_option *option = parser->options[slot];
        return ls_usage_error(&parser->args, "--%s %s", option->name,
                              option->type == LS_OPTION_FLAG ? "takes no value" : "needs a value");
    }
    if (optopt)
        return ls_usage_error(&parser->args, "unknown option '-%c'", optopt);

    char name[64];
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word + 2, "="), word + 2);
    struct ls_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < parser->count; i++)
        ls_suggest(&suggestion, parser->options[i]->name);
    if (!suggestion.best)
        return ls_usage_error(&parser->args, "unknown option '--%s'", name);
    ls_complain("unknown option '--%s'; did you mean --%s?", name, suggestion.best);
    return LS_EXIT_USAGE;
}

static int parse_options(struct parser *parser, int argc, char **argv) {
    struct option longs[MOST_SLOTS + 1] = {{0}};
    char letters[2 * MOST_SLOTS + 2] = "", *letter = letters;
    if (parser->args.command->takes & LS_TAKES_PROGRAM)
        *letter++ = '+';
    int status = 0;
    for (size_t i = 0; i < parser->count && status == 0; i++) {
        const struct ls_option *option = parser->options[i];
        bool has_value = option->type != LS_OPTION_FLAG;
        longs[i] =
            (struct option){option->name, option->may_lack_value ? optional_argument : has_value,
                            NULL, FIRST_LONG_CODE + (int)i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && has_value)
            *letter++ = ':';
        if (option->fallback)
            status = take_value(parser, i, option->fallback);
    }

    opterr = 0;
    for (int code; status == 0 && (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        const char *next = code == '?' || optarg ? NULL : argv[optind];
        if (next && parser->options[slot_of(parser, code)]->may_lack_value && *next != '-' &&
            next[strspn(next, "0123456789")])
            optarg = argv[optind++];
        status = code == '?' ? refuse_option(parser, argv[optind - 1])
                             : take_option(parser, slot_of(parser, code), optarg);
    }
    parser->args.operands = argv + optind;
    parser->args.operand_count = argc - optind;
    return status;
}

/* An argument too many is usually a value that lacks its option. */
static int refuse_operand(const struct ls_args *args, const char *word) {
    const char *suffix = strrchr(word, '.'), *option = args->command->main_option;
    bool number = *word && !word[strspn(word, "0123456789")];
    if (suffix && strcmp(suffix, ".db") == 0)
        option = "db";
    else if (number && args->command->takes & LS_TAKES_SELECTOR)
        option = "run";
    if (!option)
        return ls_usage_error(args, "unexpected argument '%s'", word);
    ls_complain("unexpected argument '%s'; did you mean --%s %s?", word, option, word);
    return LS_EXIT_USAGE;
}

static int run_command(struct parser *parser) {
    struct ls_args *args = &parser->args;
    const struct ls_command *command = args->command;
    if (args->operand_count < command->least_operands)
        return ls_usage_error(args, "%s needs %s", command->name, command->operands);
    if (!(command->takes & LS_TAKES_PROGRAM) && args->operand_count > command->most_operands)
        return refuse_operand(args, args->operands[command->most_operands]);

    const char *db = parser->shared_values[DB].text;
    db = db ? db : getenv("LOOPSCOPE_DB");
    args->db_given = db && *db;
    args->db = args->db_given ? db : LS_DEFAULT_DB;
    args->json = parser->shared_values[JSON].given;
    return command->run(args);
}

int ls_command_main(const struct ls_command *command, int argc, char **argv) {
    struct parser parser = {.args.command = command};
    list_options(&parser);
    int status = parse_options(&parser, argc, argv);
    if (status == 0 && parser.shared_values[HELP].given)
        print_help(&parser);
    else if (status == 0)
        status = run_command(&parser);
    for (size_t i = 0; i < parser.count; i++)
        free(parser.values[i]->all);
    return status;
}
