/* Each case runs as the test's user and, if that is root, again as a daemon that is not. */
#include "support.h"

#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/user-file.h"
#include "launch/files.h"

enum { DAEMON = 54320, STRANGER, OTHER_GROUP };

static bool may_read(const char *path, uid_t user, gid_t group) {
    struct ls_rights rights;
    struct ls_stamp stamp;
    ls_rights_lower(&rights, user, group);
    int fd = ls_file_open(&rights, path, &stamp);
    ls_rights_restore(&rights);
    return fd >= 0 && close(fd) == 0;
}

/* Returns false if the file system has no access control lists. */
static bool deny_group(const char *path, gid_t group) {
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {{POSIX_ACL_XATTR_VERSION},
             {{ACL_USER_OBJ, ACL_READ, 0},
              {ACL_GROUP_OBJ, ACL_READ, 0},
              {ACL_GROUP, 0, group},
              {ACL_MASK, ACL_READ, 0},
              {ACL_OTHER, ACL_READ, 0}}};
    return setxattr(path, "system.posix_acl_access", &acl, sizeof(acl), 0) == 0;
}

static void check_cases(void) {
    static const struct {
        mode_t folder, file;
        bool member, outsider, unknown;
    } cases[] = {
        {0755, 0644, true, true, true},    {0755, 0640, true, false, false},
        {0755, 0604, false, false, false}, {0755, 0600, false, false, false},
        {0711, 0644, true, true, true},    {0750, 0644, true, false, false},
        {0700, 0644, false, false, false}, {0705, 0644, false, false, false},
    };
    char top[] = "/tmp/loopscope-test-XXXXXX", folder[PATH_MAX], file[PATH_MAX], link[PATH_MAX];
    assert_true(mkdtemp(top) && chmod(top, 0755) == 0);
    assert_true(ls_path_format(folder, "%s/home", top) && ls_path_format(file, "%s/a.js", folder) &&
                ls_path_format(link, "%s/link.js", top));
    assert_true(mkdir(folder, 0700) == 0 && close(creat(file, 0600)) == 0 &&
                symlink(file, link) == 0);
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        assert_true(chmod(folder, cases[i].folder) == 0 && chmod(file, cases[i].file) == 0);
        assert_true(may_read(link, geteuid(), LS_GROUP_UNKNOWN));
        assert_int_equal(may_read(link, STRANGER, getegid()), cases[i].member);
        assert_int_equal(may_read(link, STRANGER, OTHER_GROUP), cases[i].outsider);
        assert_int_equal(may_read(link, STRANGER, LS_GROUP_UNKNOWN), cases[i].unknown);
    }
    assert_true(chmod(folder, 0755) == 0 && chmod(file, 0644) == 0);
    /* The user may be in more groups than we know of. */
    if (deny_group(file, OTHER_GROUP + 1))
        assert_false(may_read(link, STRANGER, OTHER_GROUP));
    assert_false(may_read(folder, geteuid(), getegid()));
    ls_remove_tree(top);
}

static void a_file_and_its_folders_must_let_the_user_in(void **state LS_UNUSED) {
    check_cases();
}

static void the_rule_is_the_same_without_root(void **state LS_UNUSED) {
    if (geteuid() != 0 || seteuid(DAEMON) < 0)
        skip();
    check_cases();
    assert_int_equal(seteuid(0), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_and_its_folders_must_let_the_user_in),
        cmocka_unit_test(the_rule_is_the_same_without_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
