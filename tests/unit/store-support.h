/* A scratch folder with a store in it, for the tests of everything that writes. */
#ifndef LS_TEST_STORE_SUPPORT_H
#define LS_TEST_STORE_SUPPORT_H

#include "support.h"

#include <stdlib.h>

#include "launch/files.h"
#include "store/rows.h"
#include "store/write.h"

struct ls_test_store {
    char folder[PATH_MAX], path[PATH_MAX];
    struct ls_store *store;
    int64_t run; /* A daemon's. */
};

static inline void ls_test_commit(struct ls_store *store) {
    struct ls_error err;
    if (ls_store_end(store, &err) < 0)
        fail_msg("%s", err.message);
}

static inline int64_t ls_test_number(struct ls_store *store, const char *sql) {
    ls_store_begin(store, LS_STORE_READ);
    int64_t number = ls_sql_number(store, sql);
    ls_test_commit(store);
    return number;
}

static inline int ls_test_store_setup(void **state) {
    static struct ls_test_store test;
    test = (struct ls_test_store){.folder = "/tmp/loopscope-test-XXXXXX"};
    if (!mkdtemp(test.folder) || !ls_path_format(test.path, "%s/a?#%%41.db", test.folder) ||
        ls_store_open(test.path, LS_STORE_WRITE, &test.store, NULL) < 0)
        return -1;
    ls_sql_script(test.store, "PRAGMA synchronous = OFF");
    ls_store_begin(test.store, LS_STORE_WRITE);
    test.run = ls_store_open_run(test.store, LS_RUN_KIND_DAEMON, "daemon", "", 0);
    *state = &test;
    return ls_store_end(test.store, NULL);
}

static inline int ls_test_store_teardown(void **state) {
    struct ls_test_store *test = *state;
    ls_store_close(test->store);
    ls_remove_tree(test->folder);
    return 0;
}

#define LS_STORE_TEST(test)                                                                        \
    cmocka_unit_test_setup_teardown(test, ls_test_store_setup, ls_test_store_teardown)

#endif
