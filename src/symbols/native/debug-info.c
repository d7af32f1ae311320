#include "symbols/native/debug-info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "core/array.h"

enum { MOST_NESTING = 64, MOST_RANGES = 4 << 20 };

/* Code of one compilation unit. Clang writes no index of these, so libdw's cannot be used. */
struct range {
    uint64_t start, end;
    Dwarf_Off unit;
};

struct ls_debug_info {
    Dwarf *dwarf;
    /* Distributions move what several modules have in common into one more file. */
    struct ls_elf_file shared_file;
    Dwarf *shared;
    LS_ARRAY(struct range) ranges;
    size_t bytes;
};

/* The function that holds an address, then the calls inlined there, outermost first. */
struct scopes {
    Dwarf_Die unit;
    Dwarf_Die functions[MOST_NESTING];
    size_t count;
};

static Dwarf *begin(struct ls_debug_info *info, const struct ls_elf_file *file) {
    info->bytes += ls_elf_section_bytes(file, ".debug_");
    /* The size of sections compressed the old way is not known until they are in memory. */
    if (info->bytes > LS_DEBUG_INFO_MOST_BYTES || ls_elf_section_bytes(file, ".zdebug_") > 0)
        return NULL;
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

/* Left to itself, libdw would open whatever the module names, a FIFO included. */
static bool attach_shared(struct ls_debug_info *info, const struct ls_rights *rights,
                          const char *path) {
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id);
    if (size <= 0)
        return size == 0;
    if (ls_elf_open_debug(&info->shared_file, rights, (struct ls_slice){id, (size_t)size}, path,
                          name))
        info->shared = begin(info, &info->shared_file);
    if (!info->shared || dwelf_dwarf_gnu_debugaltlink(info->shared, &name, &id) != 0)
        return false;
    dwarf_setalt(info->dwarf, info->shared);
    return true;
}

static bool index_ranges(struct ls_debug_info *info) {
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL;
         dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
        struct range range = {.unit = dwarf_dieoffset(&unit)};
        Dwarf_Addr base;
        for (ptrdiff_t next = 0;
             (next = dwarf_ranges(&unit, next, &base, &range.start, &range.end)) > 0;) {
            /* The linker leaves functions that it discarded at address 0. */
            if (range.start == 0 || range.start >= range.end)
                continue;
            if (info->ranges.count == MOST_RANGES || !LS_ARRAY_PUSH(info->ranges, range))
                return false;
        }
    }
    if (info->ranges.count > 0)
        qsort(info->ranges.items, info->ranges.count, sizeof(struct range), ls_array_by_key);
    return info->ranges.count > 0;
}

struct ls_debug_info *ls_debug_info_open(const struct ls_elf_file *file,
                                         const struct ls_rights *rights, const char *path) {
    struct ls_debug_info *info = calloc(1, sizeof(*info));
    if (!info)
        return NULL;
    info->dwarf = begin(info, file);
    if (!info->dwarf || !attach_shared(info, rights, path) || !index_ranges(info)) {
        ls_debug_info_close(info);
        return NULL;
    }
    return info;
}

void ls_debug_info_close(struct ls_debug_info *info) {
    if (!info)
        return;
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    ls_elf_close(&info->shared_file);
    free(info->ranges.items);
    free(info);
}

size_t ls_debug_info_bytes(const struct ls_debug_info *info) {
    return info->bytes + LS_ARRAY_BYTES(info->ranges);
}

/* Those with no code of their own that can still hold the definition of a function. */
static bool may_hold_functions(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
}

/* Lambdas and local classes lie within a function that does not hold their code, so finding them
 * takes an `exhaustive` search. */
static bool descend(Dwarf_Die *parent, uint64_t address, bool exhaustive, unsigned depth,
                    struct scopes *scopes) {
    Dwarf_Die child;
    if (depth == MOST_NESTING || dwarf_child(parent, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        bool function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) > 0) {
            if (function)
                scopes->functions[scopes->count++] = child;
            descend(&child, address, false, depth + 1, scopes);
            return true;
        }
        bool enter = exhaustive ? may_hold_functions(tag) : tag == DW_TAG_namespace;
        if (enter && descend(&child, address, exhaustive, depth + 1, scopes))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static bool find_scopes(struct ls_debug_info *info, uint64_t address, struct scopes *scopes) {
    size_t rank = LS_ARRAY_RANK(info->ranges, address);
    const struct range *range = rank > 0 ? &info->ranges.items[rank - 1] : NULL;
    if (!range || address >= range->end || !dwarf_offdie(info->dwarf, range->unit, &scopes->unit))
        return false;
    scopes->count = 0;
    if (!descend(&scopes->unit, address, false, 0, scopes))
        descend(&scopes->unit, address, true, 0, scopes);
    return true;
}

static const char *string_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value);
    return (uint32_t)value;
}

/* C's linkage names are internal aliases, such as glibc's `__GI_read`. */
static const char *symbol_of(Dwarf_Die *function) {
    const char *linkage = string_of(function, DW_AT_linkage_name);
    bool mangled = linkage && linkage[0] == '_' && (linkage[1] == 'Z' || linkage[1] == 'R');
    return mangled ? linkage : string_of(function, DW_AT_name);
}

/* The place that three attributes give. File numbers belong to the unit that has the attribute,
 * which under link-time optimisation is not the one that has the code. */
static struct ls_debug_line place_of(Dwarf_Die *die, unsigned file, unsigned line,
                                     unsigned column) {
    struct ls_debug_line place = {.line = number_of(die, line), .column = number_of(die, column)};
    Dwarf_Attribute attribute;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_attr_integrate(die, file, &attribute) &&
        dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
        dwarf_getsrcfiles(&unit, &files, NULL) == 0) {
        place.file = dwarf_filesrc(files, number_of(die, file), NULL, NULL);
        place.folder = string_of(&unit, DW_AT_comp_dir);
    }
    return place;
}

static struct ls_debug_line line_at(Dwarf_Die *unit, uint64_t address) {
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line = 0, column = 0;
    dwarf_lineno(row, &line);
    dwarf_linecol(row, &column);
    return (struct ls_debug_line){
        .folder = string_of(unit, DW_AT_comp_dir),
        .file = dwarf_linesrc(row, NULL, NULL),
        .line = (uint32_t)line,
        .column = (uint32_t)column,
    };
}

size_t ls_debug_info_lines(struct ls_debug_info *info, uint64_t address,
                           struct ls_debug_line lines[LS_MOST_INLINED]) {
    struct scopes scopes;
    if (!find_scopes(info, address, &scopes))
        return 0;
    size_t count = 0;
    lines[0] = line_at(&scopes.unit, address);
    for (size_t i = scopes.count; i-- > 0;) {
        lines[count].symbol = symbol_of(&scopes.functions[i]);
        if (i == 0)
            break;
        /* When there are too many, the outermost one matters most. */
        count = LS_MIN(count + 1, LS_MOST_INLINED - 1);
        lines[count] =
            place_of(&scopes.functions[i], DW_AT_call_file, DW_AT_call_line, DW_AT_call_column);
    }
    return count + 1;
}

bool ls_debug_info_declaration(struct ls_debug_info *info, uint64_t address,
                               struct ls_debug_line *line) {
    struct scopes scopes;
    if (!find_scopes(info, address, &scopes))
        return false;
    /* A build with only line tables has no declarations. */
    if (scopes.count > 0 && number_of(&scopes.functions[0], DW_AT_decl_line) > 0)
        *line = place_of(&scopes.functions[0], DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column);
    else
        *line = line_at(&scopes.unit, address);
    return line->file;
}
