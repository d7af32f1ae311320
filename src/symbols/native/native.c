#include "symbols/native/native.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/attachment.h"
#include "symbols/files/paths.h"
#include "symbols/native/demangle.h"
#include "symbols/native/node-names.h"
#include "symbols/native/unwind.h"

/* A frame takes at least two words of the stack. */
enum { MOST_CALLS = LS_SNAPSHOT_MOST_BYTES / 16 };

static struct ls_slice file_name(struct ls_slice path) {
    return ls_slice_after_last(path, '/');
}

/* The symbol's name, or else `module+0xADDRESS` of the function's start, so that the samples of a
 * stripped function still add up. */
static struct ls_slice function_name(const struct ls_place *place,
                                     char buffer[LS_FRAME_MOST_NAME]) {
    uint64_t start = 0;
    if (place->module) {
        struct ls_slice name = ls_module_name(place->module, place->address, buffer);
        if (name.size > 0)
            return name;
        start = ls_module_function_start(place->module, place->address);
    }
    snprintf(buffer, LS_FRAME_MOST_NAME, "%.*s+0x%" PRIx64, LS_SLICE_ARGS(file_name(place->path)),
             start ? start : place->address);
    return ls_slice_of(buffer);
}

static void set_line(struct ls_draft *draft, const struct ls_debug_line *line,
                     char buffer[PATH_MAX]) {
    if (!line->file)
        return;
    /* libdw has already put the folder before some files. That matters when it is relative. */
    struct ls_slice file = ls_slice_of(line->file), folder = ls_slice_of(line->folder);
    if (folder.size == 0 || ls_slice_starts_with(file, line->folder))
        folder = ls_slice_of(".");
    draft->file = ls_path_join(folder, file, buffer);
    draft->line = line->line;
    draft->column = line->column;
}

/* The probes, and the trampolines through which libloopscope calls the program. Programs have
 * functions that start with `ls_` too. */
static bool is_ours(struct ls_slice path, struct ls_slice function) {
    struct ls_slice module = file_name(path);
    if (ls_slice_is(module, "preload.so") || ls_slice_is(module, "memfd:" LS_ATTACH_FILE))
        return true;
    return ls_slice_starts_with(function, "ls_") &&
           (ls_slice_starts_with(module, "libloopscope.so") || ls_slice_is(module, "loopscope"));
}

/* Adds the function at `place`, after the calls inlined there, while the stack is below `limit`. */
static void add_place(struct ls_builder *builder, const struct ls_place *place, size_t limit) {
    char outer[LS_FRAME_MOST_NAME], inlined[LS_FRAME_MOST_NAME], path[PATH_MAX];
    struct ls_slice function = function_name(place, outer);
    if (is_ours(place->path, function) || ls_node_is_glue(function))
        return;

    struct ls_debug_line lines[LS_MOST_INLINED] = {0};
    struct ls_debug_info *debug = place->module ? place->module->debug : NULL;
    size_t count = debug ? ls_debug_info_lines(debug, place->address, lines) : 0;
    for (size_t i = 0; i < LS_MAX(count, 1) && builder->stack.count < limit; i++) {
        struct ls_draft draft = {
            .kind = LS_FRAME_NATIVE, .module = place->path, .function = function};
        if (i + 1 < count)
            draft.function = ls_demangle(lines[i].symbol ? lines[i].symbol : "", inlined);
        set_line(&draft, &lines[i], path);
        if (!is_ours(place->path, draft.function))
            ls_builder_add(builder, &draft);
    }
}

static bool is_builtin(const struct ls_place *place) {
    char name[LS_FRAME_MOST_NAME];
    return place->module && ls_node_is_builtin(ls_module_name(place->module, place->address, name));
}

/* Gives the addresses of the calls in files, innermost first, and returns how many. */
static size_t walk(struct ls_address_space *space, struct ls_bytes snapshot, bool inside_script,
                   uint64_t calls[MOST_CALLS]) {
    struct ls_unwinder unwinder;
    size_t count = 0, steps = 0;
    struct ls_place place = {0};
    uint64_t checked = 0;
    for (bool more = ls_unwind_begin(&unwinder, space, snapshot); more && steps++ < MOST_CALLS;
         more = ls_unwind_step(&unwinder)) {
        uint64_t address = ls_unwind_address(&unwinder);
        if (!ls_address_space_has_code(space, address)) {
            if (inside_script)
                break;
            continue;
        }
        calls[count++] = address;
        if (inside_script && address != checked && ls_address_space_find(space, address, &place) &&
            is_builtin(&place))
            break;
        checked = address;
    }
    return count;
}

static void add_calls(struct ls_address_space *space, struct ls_builder *builder,
                      const uint64_t *calls, size_t count, size_t limit) {
    struct ls_place place;
    for (size_t i = 0; i < count && builder->stack.count < limit; i++) {
        if (ls_address_space_find(space, calls[i], &place))
            add_place(builder, &place, limit);
    }
}

void ls_native_add_stack(struct ls_address_space *space, struct ls_builder *builder,
                         struct ls_bytes snapshot, bool inside_script, size_t room) {
    if (snapshot.size == 0)
        return;
    uint64_t calls[MOST_CALLS] = {0};
    size_t count = walk(space, snapshot, inside_script, calls);
    size_t limit = builder->stack.count + room;

    /* A recursion can be deeper than the room, and then both ends matter: what was running, and who
     * started it. Each end gets half of the room, and only half of that for calls, since a call
     * brings the frames that were inlined into it. */
    size_t end_room = room / 2;
    size_t kept = end_room / 2;
    if (count <= 2 * kept) {
        add_calls(space, builder, calls, count, limit);
        return;
    }
    add_calls(space, builder, calls, kept, limit - end_room);
    ls_builder_add(builder, &(struct ls_draft){.kind = LS_FRAME_OMITTED});
    add_calls(space, builder, calls + count - kept, kept, limit);
}

void ls_native_add_job(struct ls_address_space *space, struct ls_builder *builder,
                       struct ls_draft draft, uint64_t address) {
    char name[LS_FRAME_MOST_NAME], path[PATH_MAX];
    struct ls_place place;
    if (ls_address_space_find(space, address, &place)) {
        draft.module = place.path;
        if (draft.function.size == 0) {
            draft.function = function_name(&place, name);
            if (draft.kind == LS_FRAME_POOL_JOB)
                draft.function = ls_node_job_kind(draft.function, place.path, name);
        }
        struct ls_debug_line line;
        if (draft.file.size == 0 && place.module && place.module->debug &&
            ls_debug_info_declaration(place.module->debug, place.address, &line)) {
            set_line(&draft, &line, path);
            draft.approximate = true;
        }
    }
    ls_builder_add(builder, &draft);
}
