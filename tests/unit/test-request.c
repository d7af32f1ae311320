#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/request.h"

static const char *route_of(const char *path, const char *template) {
    static char route[LS_ROUTE_BYTES];
    assert_true(ls_route_begin(route, "GET"));
    if (path)
        ls_route_add_path(route, path);
    if (template)
        ls_route_add_template(route, template);
    return route + strlen("GET ");
}

static void a_route_keeps_only_words_and_versions(void **state LS_UNUSED) {
    static const char *const cases[][2] = {
        {"/", "/"},
        {"/?token=abc", "/"},
        {"*", "/"},
        {"/healthz", "/healthz"},
        {"/orders/90417?key=secret", "/orders/:id"},
        {"/api/v2/order-items/7/notes", "/api/v2/order-items"},
        {"/v1.2/robots.txt", "/v1.2/robots.txt"},
        {"/v123456/feedback/", "/:id/feedback"},
        {"/trpc/user.getById", "/trpc/user.getById"},
        {"/report/toCsv", "/report/toCsv"},
        {"/_next/static/chunks/a.js", "/_next/static/chunks"},
        {"/u/3f2504e0-4f89-11d3-9a0c-0305e82c3301", "/u/:id"},
        {"/u/ann@example.org/deadbeefcafe", "/u/:id/:id"},
        {"/reset/eyJhbGciOiJIUzI1NiJ9", "/reset/:id"},
        {"/s/aZqXw/xkcdqwrt", "/s/:id/:id"},
        {"/caf%C3%A9/caf\xc3\xa9", "/:id/:id"},
        {"//cart;jsessionid=abc/next", "/cart"},
        {"/a#secret/b", "/a"},
        {"http://ann:secret@example.org/users/7", "/users/:id"},
        {"example.org:443", "/"},
    };
    for (size_t i = 0; i < LS_COUNTOF(cases); i++)
        assert_string_equal(route_of(cases[i][0], NULL), cases[i][1]);
}

static void random_tokens_are_masked(void **state LS_UNUSED) {
    static const char *const alphabets[] = {
        "0123456789abcdef", "abcdefghijklmnopqrstuvwxyz",
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"};
    unsigned seed = 1, kept = 0;
    for (int round = 0; round < 20000; round++) {
        const char *alphabet = alphabets[round % LS_COUNTOF(alphabets)];
        char path[48] = "/";
        for (int i = 1, length = 16 + round % 29; i <= length; i++)
            path[i] = alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];
        kept += strcmp(route_of(path, NULL), "/:id") != 0;
    }
    assert_int_equal(kept, 0);
}

static void a_template_follows_its_mount_path(void **state LS_UNUSED) {
    char template[2 * LS_ROUTE_BYTES] = "/";
    assert_string_equal(route_of(NULL, "/"), "/");
    assert_string_equal(route_of(NULL, "/users/:name"), "/users/:name");
    assert_string_equal(route_of("/teams/7", "/"), "/teams/:id");
    assert_string_equal(route_of("/", "/:who"), "/:who");
    memset(template + 1, 'a', LS_ROUTE_BYTES);
    assert_int_equal(strlen(route_of("/a", template)), LS_ROUTE_BYTES - 1 - strlen("GET "));
    assert_false(ls_route_begin(template, "GET /secret"));
    assert_false(ls_route_begin(template, ""));
}

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN "00f067aa0ba902b7"

static void only_a_valid_traceparent_gives_ids(void **state LS_UNUSED) {
    static const char *const invalid[] = {
        "",
        "00-" TRACE "-" SPAN,
        "00-" TRACE "-" SPAN "-01-more",
        "ff-" TRACE "-" SPAN "-01",
        "00-" TRACE "0-" SPAN "-01",
        "00-4BF92F3577B34DA6A3CE929D0E0E4736-" SPAN "-01",
        "00-00000000000000000000000000000000-" SPAN "-01",
        "00-" TRACE "-0000000000000000-01",
    };
    for (size_t i = 0; i < LS_COUNTOF(invalid); i++)
        assert_string_equal(ls_trace_context_parse(invalid[i]).trace_id, "");
    assert_string_equal(ls_trace_context_parse("00-" TRACE "-" SPAN "-00").trace_id, TRACE);
    assert_string_equal(ls_trace_context_parse("01-" TRACE "-" SPAN "-01-more").span_id, SPAN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_route_keeps_only_words_and_versions),
        cmocka_unit_test(random_tokens_are_masked),
        cmocka_unit_test(a_template_follows_its_mount_path),
        cmocka_unit_test(only_a_valid_traceparent_gives_ids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
