/* A command is one `struct ls_command`, in its own file, and one row of the table in main.c. Its
 * table of options drives both parsing and --help:
 *
 *     enum { THRESHOLD, QUIET };
 *     static const struct ls_option options[] = {
 *         [THRESHOLD] = {"threshold", "Keep stalls this long", LS_OPTION_DURATION,
 *                        .value_name = "D", .fallback = "50ms"},
 *         [QUIET] = {"quiet", "Print no report", .letter = 'q'},
 *     };
 *     static int run(const struct ls_args *args) { ... args->values[THRESHOLD].number ... }
 *     const struct ls_command ls_cmd_run = {.name = "run", LS_OPTIONS(options), .run = run, ...};
 */
#ifndef LS_CLI_OPTIONS_COMMAND_H
#define LS_CLI_OPTIONS_COMMAND_H

#include "query/selector.h"

enum { LS_EXIT_FAILURE = 1, LS_EXIT_USAGE = 2 };

enum ls_option_type {
    LS_OPTION_FLAG,
    LS_OPTION_TEXT,
    LS_OPTION_DURATION, /* `number` is in nanoseconds. */
    LS_OPTION_NUMBER,   /* A whole number, 0 or more. */
    LS_OPTION_SELECTOR, /* Sets the field of `args->selector` that has the option's name. */
};

struct ls_option {
    const char *name; /* Without the dashes. */
    const char *help;
    enum ls_option_type type;
    const char *value_name; /* Such as "FILE". */
    const char *fallback;   /* The default as a user would type it, or NULL. */
    uint64_t least, most;   /* Bounds on `number`; a `most` of 0 sets none. */
    char letter;            /* A short form, or 0. */
    bool may_lack_value;    /* The next word is its value, unless that is an option or a number. */
};

struct ls_value {
    size_t given;     /* How many times. */
    const char *text; /* The last value, else the fallback, else NULL. */
    uint64_t number;  /* The same, parsed; else 0. */
    const char **all; /* The `given` values, in order. */
};

enum { LS_MOST_OPTIONS = 24 };

struct ls_args {
    const struct ls_command *command;
    struct ls_value values[LS_MOST_OPTIONS]; /* In the order of the command's options. */
    const char *db;                          /* --db, else LOOPSCOPE_DB, else loopscope.db. */
    bool db_given;                           /* Whether one of the first two named it. */
    bool json;
    struct ls_selector selector;
    int operand_count;
    char **operands; /* Ends with NULL. With LS_TAKES_PROGRAM, the program and its arguments. */
};

/* What a command takes besides its own options, --db and --help. */
enum {
    LS_TAKES_SELECTOR = 1 << 0, /* --run, --loop, --service, --since and --until. */
    LS_TAKES_JSON = 1 << 1,
    LS_TAKES_PROGRAM = 1 << 2, /* Options end at `--` or the first operand; any number follow. */
    LS_TAKES_NO_DB = 1 << 3,
};

struct ls_command {
    const char *name;
    const char *summary;     /* One line of at most 64 columns, without a full stop. */
    const char *operands;    /* For the usage line, such as "METRIC" or "-- CMD..."; or NULL. */
    const char *description; /* Paragraphs, one a line, wrapped when printed. */
    const char *example;     /* Command lines, one a line. */
    unsigned takes;
    int least_operands, most_operands;
    const struct ls_option *options;
    size_t option_count;
    const char *main_option;                /* The one to suggest for a stray argument, or NULL. */
    int (*run)(const struct ls_args *args); /* Returns the exit status. */
};

#define LS_OPTIONS(table) .options = (table), .option_count = LS_COUNTOF(table)

/* Parses the arguments that follow the command's name in argv[0], then runs it or prints its help.
 * Returns the exit status. */
int ls_command_main(const struct ls_command *command, int argc, char **argv);

/* Prints the message and a pointer to --help as one line on stderr. Returns LS_EXIT_USAGE. */
int ls_usage_error(const struct ls_args *args, const char *format, ...) LS_PRINTF(2, 3);

/* Prints `err` on stderr. Returns LS_EXIT_USAGE if `code` is -EINVAL, else LS_EXIT_FAILURE. */
int ls_command_fail(int code, const struct ls_error *err);

#endif
