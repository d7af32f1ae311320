#include "session/dump.h"

#include "cli/options/process.h"
#include "cli/reader.h"
#include "render/json/dump.h"
#include "render/text/dump.h"

static int dump(const struct ls_args *args, struct ls_choice *choice, struct ls_error *err) {
    struct ls_dump dump;
    int rc = ls_dump_take(&choice->subject, &dump, err);
    if (rc < 0)
        return rc;
    struct ls_terminal out = ls_terminal_of(stdout);
    if (args->json) {
        ls_print_json(ls_json_dump(&dump));
    } else {
        ls_text_dump(&out, &dump);
        ls_choice_list(choice, stdout, "dump");
    }
    ls_scope_free(&dump.report.scope);
    return 0;
}

static int run(const struct ls_args *args) {
    return ls_with_process(args, dump);
}

const struct ls_command ls_cmd_dump = {
    .name = "dump",
    .summary = "Show what a running process's loops are doing now",
    .operands = "PID",
    .description =
        "Looks at a Node or libuv process for about 60 ms. For its main thread and each worker it "
        "prints whether the loop is turning, the phase, the queue and the stack; then what holds a "
        "loop that is stuck, with advice.\n"
        "The process need not have been started under loopscope, and may be in a container. No "
        "code runs in it, and a thread is paused for under a millisecond at a time. It takes the "
        "right to trace the process: often, sudo.",
    .example = "loopscope dump 4242\n"
               "sudo loopscope dump --json $(pgrep -f server.js)",
    .takes = LS_TAKES_JSON | LS_TAKES_NO_DB,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
