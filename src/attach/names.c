#include "attach/names.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "attach/proc.h"
#include "core/spool.h"
#include "core/utf8.h"
#include "launch/files.h"
#include "probe/host/process.h"
#include "probe/recorder/identity.h"

enum { MOST_WORDS = 64, MOST_ENVIRONMENT_BYTES = 2 << 20 };

struct command {
    char text[8192];
    char *words[MOST_WORDS + 1];
};

/* A program that sets its title leaves one string in the place of all its arguments. */
static void read_command(const struct ls_subject *subject, struct command *command) {
    ssize_t size = ls_proc_read(subject->folder, command->text, sizeof(command->text), "cmdline");
    char *end = command->text + LS_MAX(size, 0);
    while (end > command->text && !end[-1])
        end--;
    bool is_title = command->text + strlen(command->text) >= end;
    size_t count = 0;
    for (char *at = command->text; at < end && count < MOST_WORDS; at += strlen(at) + 1) {
        at[strcspn(at, is_title ? " " : "")] = '\0';
        command->words[count++] = at;
    }
    command->words[count] = NULL;
    if (count == 0)
        memcpy(command->words, (char *[]){command->text, NULL}, 2 * sizeof(char *));
}

static bool is_file_of(const void *context, const char *path) {
    const struct ls_subject *subject = context;
    char whole[PATH_MAX];
    return ls_path_format(whole, "%s/%s", *path == '/' ? "root" : "cwd", path) &&
           faccessat(subject->folder, whole, F_OK, 0) == 0;
}

/* A package's command has no extension. */
static const char *script_of(const struct ls_subject *subject, const struct command *command) {
    const char *script = ls_program_script(command->words, is_file_of, subject),
               *first = command->words[1];
    return script || !subject->is_node || !first || *first == '-' || !is_file_of(subject, first)
               ? script
               : first;
}

struct ls_program_name ls_subject_name(const struct ls_subject *subject) {
    struct command command;
    read_command(subject, &command);
    return ls_program_name_of(command.words[0], script_of(subject, &command));
}

bool ls_subject_is_launcher(const struct ls_subject *subject) {
    static const char launchers[] = "?(* "
                                    ")@(npm|npx|pnpm|yarn|corepack|PM2|pm2|pm2-runtime|forever|"
                                    "nodemon|concurrently|cross-env|tsx)?(-cli)?(.*js)";
    struct command command;
    read_command(subject, &command);
    /* In "node pm2-runtime start app.js", the script is not its own. */
    const char *first = command.words[1] && *command.words[1] != '-' ? command.words[1] : "";
    return fnmatch(launchers, ls_subject_name(subject).text, FNM_EXTMATCH) == 0 ||
           (subject->is_node && fnmatch(launchers, basename(first), FNM_EXTMATCH) == 0);
}

static void find_service(const struct ls_subject *subject, char *service, size_t size) {
    static const char *const names[] = {LS_ENV_SERVICE "=", "OTEL_SERVICE_NAME="};
    char *text;
    ssize_t length = ls_proc_read_all(subject->folder, "environ", MOST_ENVIRONMENT_BYTES, &text);
    for (size_t i = 0; i < LS_COUNTOF(names) && length > 0; i++) {
        for (const char *at = text; at < text + length && !*service; at += strlen(at) + 1) {
            if (strncmp(at, names[i], strlen(names[i])) == 0)
                snprintf(service, size, "%s", at + strlen(names[i]));
        }
    }
    free(text);
}

/* Node's record of its versions starts with its own, as a std::string. */
static void find_runtime(const struct ls_subject *subject, char *runtime, size_t size) {
    const struct ls_target *target = &subject->target;
    char version[16] = "";
    uint64_t record =
        subject->is_node ? target->symbol(target->context, "_ZN4node11per_process8metadataE") : 0;
    ls_target_read(target, ls_target_word(target, record), version, sizeof(version) - 1);
    bool is_version = fnmatch("+([0-9]).+([0-9]).+([0-9])", version, FNM_EXTMATCH) == 0;
    snprintf(runtime, size, "%s%s%s", subject->is_node ? "node" : "libuv", is_version ? " " : "",
             is_version ? version : "");
}

struct ls_identity ls_subject_identity(const struct ls_subject *subject) {
    struct command command;
    char folder[PATH_MAX] = "", script[PATH_MAX] = "";
    read_command(subject, &command);
    const char *name = script_of(subject, &command), *given = ls_process_variable(LS_ENV_SERVICE);
    if (readlinkat(subject->folder, "cwd", folder, sizeof(folder) - 1) < 0)
        *folder = '\0';
    if (name)
        ls_path_format(script, "%s%s%s", *name == '/' ? "" : folder, *name == '/' ? "" : "/", name);

    struct ls_identity identity = {
        .source = subject->is_node ? LS_SOURCE_NODE : LS_SOURCE_LIBUV,
        .pid = (uint32_t)subject->pid,
        .parent_pid = (uint32_t)ls_proc_stat(subject->tasks, subject->pid).parent,
        .threshold_ns = ls_identity_threshold_ns(),
    };
    ls_utf8_repair(identity.program, sizeof(identity.program), subject->program_path,
                   strlen(subject->program_path));
    ls_utf8_repair(identity.script, sizeof(identity.script), script, strlen(script));
    ls_identity_add_fact(&identity, "cwd=", folder);
    snprintf(identity.service, sizeof(identity.service), "%s", given ? given : "");
    find_service(subject, identity.service, sizeof(identity.service));
    /* A title has taken the place of its script's name. */
    if (!*identity.service && !name && subject->is_node && !strchr(command.words[0], '/'))
        ls_utf8_repair(identity.service, sizeof(identity.service), command.words[0],
                       strlen(command.words[0]));
    find_runtime(subject, identity.runtime, sizeof(identity.runtime));
    return identity;
}

struct kin {
    uint64_t pid, parent;
};

/* The kernel lists children only in some builds, so every process is asked for its parent. */
void ls_relatives_find(pid_t pid, struct ls_relatives *relatives) {
    enum { MOST_GENERATIONS = 8 };
    int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct ls_proc_ids ids = ls_proc_list(proc);
    LS_ARRAY(struct kin) all = {0};
    for (size_t i = 0; i < ids.list.count; i++)
        (void)LS_ARRAY_PUSH(all,
                            ((struct kin){(uint64_t)ids.list.items[i],
                                          (uint64_t)ls_proc_stat(proc, ids.list.items[i]).parent}));
    LS_ARRAY_SORT(all, ls_array_by_key);

    relatives->count = 0;
    for (size_t i = 0; i < all.count && relatives->count < LS_MOST_RELATIVES; i++) {
        uint64_t elder = all.items[i].parent;
        for (size_t n = 0, rank;
             elder != (uint64_t)pid && n < MOST_GENERATIONS && (rank = LS_ARRAY_RANK(all, elder));
             n++)
            elder = all.items[rank - 1].parent;
        if (elder != (uint64_t)pid)
            continue;
        struct ls_subject subject;
        if (ls_subject_open(&subject, (pid_t)all.items[i].pid, false, NULL) == 0 &&
            subject.is_node && !ls_subject_is_launcher(&subject))
            relatives->all[relatives->count++] =
                (struct ls_relative){subject.pid, ls_subject_name(&subject)};
        ls_subject_close(&subject);
    }
    free(all.items);
    free(ids.list.items);
    close(proc);
}
