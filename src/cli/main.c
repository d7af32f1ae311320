#include <errno.h>
#include <string.h>

#include "cli/options/command.h"
#include "cli/options/suggest.h"
#include "render/text/terminal.h"

extern const struct ls_command ls_cmd_run, ls_cmd_report, ls_cmd_hist, ls_cmd_list, ls_cmd_stall,
    ls_cmd_top, ls_cmd_diff, ls_cmd_check, ls_cmd_export, ls_cmd_stress, ls_cmd_daemon, ls_cmd_exec,
    ls_cmd_serve, ls_cmd_dump, ls_cmd_attach;

static const struct ls_command *const commands[] = {
    &ls_cmd_run,    &ls_cmd_dump,   &ls_cmd_attach, &ls_cmd_report, &ls_cmd_hist,
    &ls_cmd_list,   &ls_cmd_stall,  &ls_cmd_top,    &ls_cmd_diff,   &ls_cmd_check,
    &ls_cmd_export, &ls_cmd_stress, &ls_cmd_daemon, &ls_cmd_exec,   &ls_cmd_serve,
};

static void print_help(FILE *stream) {
    struct ls_terminal out = ls_terminal_of(stream);
    ls_print(&out, LS_BOLD, "Usage:");
    ls_print(&out, LS_PLAIN, " loopscope COMMAND [OPTION...]\n\n");
    ls_print(&out, LS_PLAIN, "Find the phase, the queue and the line that held an event loop.\n");
    ls_print(&out, LS_BOLD, "\nCommands:\n");
    for (size_t i = 0; i < LS_COUNTOF(commands); i++) {
        ls_print(&out, LS_BOLD, "  %s", commands[i]->name);
        ls_paragraph(&out, LS_PLAIN, 11, "%s", commands[i]->summary);
    }
    ls_print(&out, LS_BOLD, "\nStart with:\n");
    ls_print(&out, LS_PLAIN, "  loopscope run -- node server.js\n\n");
    ls_print(&out, LS_PLAIN, "`loopscope COMMAND --help` describes a command; ");
    ls_print(&out, LS_PLAIN, "--version prints the version.\n");
}

/* Returns NULL after saying so. */
static const struct ls_command *find_command(const char *name) {
    struct ls_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < LS_COUNTOF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        ls_suggest(&suggestion, commands[i]->name);
    }
    if (*name == '-' && strcmp(name, "--") != 0)
        ls_complain("a command must come before '%s' (see `loopscope --help`)", name);
    else if (suggestion.best)
        ls_complain("unknown command '%s'; did you mean %s?", name, suggestion.best);
    else
        ls_complain("unknown command '%s'; `loopscope run -- CMD` records a program, and "
                    "`loopscope --help` lists the rest",
                    name);
    return NULL;
}

static bool is_any(const char *word, const char *a, const char *b, const char *c) {
    return strcmp(word, a) == 0 || strcmp(word, b) == 0 || strcmp(word, c) == 0;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return LS_EXIT_USAGE;
    }
    if (is_any(argv[1], "--version", "-V", "version") || strcmp(argv[1], "-v") == 0) {
        puts("loopscope " PACKAGE_VERSION);
        return 0;
    }
    bool help = is_any(argv[1], "--help", "-h", "help");
    if (help && argc == 2) {
        print_help(stdout);
        return 0;
    }
    const struct ls_command *command = find_command(argv[help ? 2 : 1]);
    if (!command)
        return LS_EXIT_USAGE;
    if (help)
        return ls_command_main(command, 2, (char *[]){argv[2], "--help", NULL});
    return ls_command_main(command, argc - 1, argv + 1);
}

int main(int argc, char **argv) {
    ls_terminal_init();
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0) {
        ls_complain("cannot write the output: %s", strerror(errno));
        return LS_EXIT_FAILURE;
    }
    return status;
}
