#include "collector/service-name.h"

#include <jansson.h>
#include <stdlib.h>

#include "core/user-file.h"
#include "core/utf8.h"
#include "symbols/files/paths.h"

/* What one search may read, in all of its files. */
enum { PACKAGES_MOST_BYTES = 256 << 10 };

/* Commands that serve the application which depends on them. Arguments are not recorded, so
 * `next build` cannot be told from `next start`, and a command that mostly builds, such as vite,
 * does not belong here. */
static const struct launcher {
    const char *command, *package;
} launchers[] = {
    {"fastify", "fastify-cli/"},
    {"nest", "@nestjs/cli/"},
    {"next", "next/"},
    {"react-router-serve", "@react-router/serve/"},
    {"remix-serve", "@remix-run/serve/"},
    {"strapi", "@strapi/strapi/"},
};

/* Commands that only start the application. A runner's file may have any extension. */
static const char *const runners[] = {"npm",  "npm-cli", "npx", "npx-cli",
                                      "pnpm", "yarn",    "tsx", "nodemon"};
static const char *const interpreters[] = {"sh", "bash", "node"};

static const char *const indexes[] = {"index",    "index.js",  "index.cjs", "index.mjs",
                                      "index.ts", "index.cts", "index.mts"};

static const char *const pm2_containers[] = {"ProcessContainer.js", "ProcessContainerFork.js"};

static const char dependencies[] = "/node_modules/";

/* Each is empty if unknown, and points into the identity. */
struct facts {
    struct ls_slice service, program, script, directory;
    struct ls_slice pm2_name, pm2_path; /* Children inherit these. */
};

#define FIELD(field) ((struct ls_slice){field, strnlen(field, sizeof(field))})
#define IS_AMONG(text, list) is_among(text, list, LS_COUNTOF(list))

static bool is_among(struct ls_slice text, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (ls_slice_is(text, list[i]))
            return true;
    }
    return false;
}

static struct ls_slice file_of(struct ls_slice path) {
    return ls_slice_after_last(path, '/');
}

static struct ls_slice stem_of(struct ls_slice path) {
    return ls_slice_before(file_of(path), ".");
}

static struct facts facts_of(const struct ls_identity *identity) {
    struct ls_slice none = ls_slice_of("");
    struct facts facts = {FIELD(identity->service),
                          FIELD(identity->program),
                          FIELD(identity->script),
                          none,
                          none,
                          none};
    for (size_t at = facts.script.size + 1;
         at < sizeof(identity->script) && identity->script[at];) {
        struct ls_slice fact = {identity->script + at,
                                strnlen(identity->script + at, sizeof(identity->script) - at)};
        at += fact.size + 1;
        if (ls_slice_skip(&fact, "pm2.name="))
            facts.pm2_name = fact;
        else if (ls_slice_skip(&fact, "pm2.path="))
            facts.pm2_path = fact;
        else if (ls_slice_skip(&fact, "cwd="))
            facts.directory = fact;
    }
    if (facts.pm2_path.size && IS_AMONG(file_of(facts.script), pm2_containers))
        facts.script = facts.pm2_path;
    return facts;
}

/* A launcher's link in .bin, or any script of its package: `next dev` serves from a child. */
static bool is_launcher(struct ls_slice script) {
    if (!ls_slice_find(script, dependencies))
        return false;
    for (const char *found; (found = ls_slice_find(script, dependencies));) {
        size_t skipped = (size_t)(found - script.data) + strlen(dependencies);
        script = (struct ls_slice){script.data + skipped, script.size - skipped};
    }
    bool linked = ls_slice_skip(&script, ".bin/");
    for (size_t i = 0; i < LS_COUNTOF(launchers); i++) {
        if (linked ? ls_slice_is(script, launchers[i].command)
                   : ls_slice_starts_with(script, launchers[i].package))
            return true;
    }
    return false;
}

static bool is_runner(struct ls_slice path) {
    return IS_AMONG(stem_of(path), runners) || IS_AMONG(file_of(path), interpreters) ||
           ls_slice_ends_with(path, ".sh");
}

/* Every descendant of what pm2 started has its variables. After `pm2 start app.js`, the name is
 * that script's, and its helpers have their own. After `pm2 start npm --name web -- start`, the
 * application is some descendant, and npm's idle loop would only dilute its figures. */
static bool takes_pm2_name(const struct facts *facts) {
    bool indirect = is_runner(facts->pm2_path) || is_launcher(facts->pm2_path);
    /* Given no name, pm2 uses the file's. Many applications would share these. */
    if (!facts->pm2_name.size || ls_slice_is(facts->pm2_name, "index") ||
        (indirect && ls_slice_equal(facts->pm2_name, stem_of(facts->pm2_path))))
        return false;
    if (indirect)
        return facts->script.size && !is_runner(facts->script);
    return ls_slice_equal(facts->script.size ? facts->script : facts->program, facts->pm2_path);
}

static bool put(struct ls_slice text, char *out, size_t capacity) {
    return ls_utf8_repair(out, capacity, text.data, text.size) > 0;
}

struct search {
    struct ls_rights rights;
    size_t room_bytes;
    char *name;
    size_t capacity;
};

static bool read_package_name(struct search *search, struct ls_slice folder) {
    char path[PATH_MAX];
    size_t size;
    ls_path_join(folder, ls_slice_of("package.json"), path);
    char *data = ls_file_read(&search->rights, path, search->room_bytes, &size);
    if (!data)
        return false;
    search->room_bytes -= size;
    struct ls_slice text = {data, size};
    ls_slice_skip(&text, LS_UTF8_BOM);
    json_t *package = json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, NULL);
    const char *name = json_string_value(json_object_get(package, "name"));
    bool found = name && put(ls_slice_of(name), search->name, search->capacity);
    json_decref(package);
    free(data);
    return found;
}

/* Goes up from `start`, which is a folder or a file. A relative one would be taken from our own
 * working directory. */
static bool find_package_name(struct search *search, struct ls_slice start) {
    if (!ls_slice_starts_with(start, "/"))
        return false;
    for (; !read_package_name(search, start); start = ls_path_folder(start)) {
        if (!start.size)
            return false;
    }
    return true;
}

/* A launcher serves the application in its working directory. Where it is installed says less:
 * workspaces share one node_modules, and a link to one may lead anywhere. */
static bool find_application_name(struct search *search, const struct facts *facts) {
    return find_package_name(search, facts->directory) ||
           (ls_slice_starts_with(facts->script, "/") &&
            read_package_name(search, ls_slice_before(facts->script, dependencies)));
}

void ls_service_name(const struct ls_identity *identity, uid_t owner, gid_t group, char *name,
                     size_t capacity) {
    struct facts facts = facts_of(identity);
    if (put(facts.service, name, capacity) ||
        (takes_pm2_name(&facts) && put(facts.pm2_name, name, capacity)))
        return;

    bool launched = is_launcher(facts.script);
    if (launched || IS_AMONG(file_of(facts.script), indexes)) {
        struct search search = {
            .room_bytes = PACKAGES_MOST_BYTES, .name = name, .capacity = capacity};
        ls_rights_lower(&search.rights, owner, group);
        bool found = launched ? find_application_name(&search, &facts)
                              : find_package_name(&search, facts.script);
        ls_rights_restore(&search.rights);
        if (found)
            return;
    }
    if (!put(file_of(facts.script), name, capacity) && !put(file_of(facts.program), name, capacity))
        put(ls_slice_of("unknown"), name, capacity);
}

void ls_service_script(const struct ls_identity *identity, char *script, size_t capacity) {
    put(facts_of(identity).script, script, capacity);
}
