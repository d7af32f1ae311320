#include "render/text/hot.h"

#include "analysis/amount.h"
#include "render/text/cause.h"

enum { SHOWN_SPOTS = 5, SHOWN_ROUTES = 4, INDENT = 3, NAME_COLUMNS = 36 };

/* With a hundred samples, less than this cannot be told from nothing. */
#define SLIGHT_SHARE 0.02

static void print_spot(struct ls_terminal *out, const struct ls_hot_spot *spot, double share) {
    const struct ls_site *site = spot->frame.site;
    ls_print(out, LS_PLAIN, "%*s%4s  ", INDENT, "", ls_show_share(share).text);
    ls_print(
        out, LS_BOLD, "%s",
        ls_clip(spot->is_package ? site->package : spot->frame.name, NAME_COLUMNS, LS_KEEP_START)
            .text);
    if (site)
        ls_print(out, LS_ACCENT, "  %s",
                 ls_clip(spot->is_package ? "(package)" : ls_text_place(site).text,
                         (unsigned)ls_minus(LS_COLUMNS, out->column + 2), LS_KEEP_END)
                     .text);
    ls_print(out, LS_PLAIN, "\n");
}

void ls_text_hot(struct ls_terminal *out, const struct ls_hot *hot, bool after_stalls) {
    ls_print(out, LS_BOLD, "\n%s, about %s", after_stalls ? "Other busy time" : "Busy time",
             ls_show_ns(hot->total_ns).text);
    ls_print(out, LS_DIM, " (%s samples)\n", ls_show_count(hot->samples).text);
    const struct ls_hot_spot *spot = hot->spots;
    for (int i = 0; spot && i < SHOWN_SPOTS; i++, spot = spot->next) {
        if (i == 0 || spot->ns >= SLIGHT_SHARE * hot->total_ns)
            print_spot(out, spot, spot->ns / hot->total_ns);
    }
    struct ls_phrase routes = {""};
    const struct ls_route_time *time = hot->routes.first;
    for (int i = 0; time && i < SHOWN_ROUTES && time->ns >= SLIGHT_SHARE * hot->total_ns;
         i++, time = time->next)
        ls_phrase_add(&routes, "%s%s %s", i ? ", " : "", ls_text_route(time->route).text,
                      ls_show_share(time->ns / hot->total_ns).text);
    if (*routes.text)
        ls_paragraph(out, LS_PLAIN, INDENT, "In the context of %s.", routes.text);
}
