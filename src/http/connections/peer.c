#include "http/connections/peer.h"

#include <errno.h>
#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Asking by the device also finds a socket that is bound to it. */
enum { LOOPBACK_DEVICE = 1 };
enum { MOST_GROUPS = 4096, ENTRY_BYTES = 65536 };

union address {
    struct sockaddr any;
    struct sockaddr_in ip4;
    struct sockaddr_in6 ip6;
};

static void put_end(const union address *address, __be32 ip[4], __be16 *port) {
    if (address->any.sa_family == AF_INET)
        memcpy(ip, &address->ip4.sin_addr, sizeof(address->ip4.sin_addr));
    else
        memcpy(ip, &address->ip6.sin6_addr, sizeof(address->ip6.sin6_addr));
    *port = address->any.sa_family == AF_INET ? address->ip4.sin_port : address->ip6.sin6_port;
}

/* A socket that has been closed has no inode, and is said to be root's. Once it has gone
 * altogether, the kernel answers with any that listens on its port. */
static bool find_owner(const union address *ours, const union address *theirs, uid_t *owner) {
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{sizeof(question), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                  {(__u8)ours->any.sa_family, IPPROTO_TCP, .idiag_states = ~0U,
                   .id.idiag_if = LOOPBACK_DEVICE,
                   .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    put_end(theirs, question.body.id.idiag_src, &question.body.id.idiag_sport);
    put_end(ours, question.body.id.idiag_dst, &question.body.id.idiag_dport);
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return false;
    bool is_answered = send(fd, &question, sizeof(question), 0) == sizeof(question) &&
                       recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer);
    close(fd);
    *owner = answer.body.idiag_uid;
    return is_answered && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           answer.body.idiag_inode && answer.body.idiag_state != TCP_LISTEN;
}

static bool is_member(uid_t user, gid_t group) {
    char buffer[ENTRY_BYTES];
    gid_t groups[MOST_GROUPS];
    struct passwd entry, *found;
    int count = MOST_GROUPS;
    if (getpwuid_r(user, &entry, buffer, sizeof(buffer), &found) != 0 || !found ||
        getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) < 0)
        return false;
    while (count > 0 && groups[count - 1] != group)
        count--;
    return count > 0;
}

static int refuse(uid_t user, struct ls_error *err) {
    char buffer[ENTRY_BYTES], number[16];
    struct group entry, *found = NULL;
    getgrgid_r(getegid(), &entry, buffer, sizeof(buffer), &found);
    snprintf(number, sizeof(number), "%u", getegid());
    return ls_fail(err, -EACCES,
                   "this server shows findings only to its own user, to root and to the group %s, "
                   "and you are uid %u; join that group, or have it started with --token-file",
                   found ? entry.gr_name : number, user);
}

int ls_peer_check(int fd, struct ls_error *err) {
    union address ours = {0}, theirs = {0};
    uid_t user;
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof(ours)}) == 0 &&
        ours.any.sa_family == AF_UNIX)
        return 0;
    if (getpeername(fd, &theirs.any, &(socklen_t){sizeof(theirs)}) < 0 ||
        !find_owner(&ours, &theirs, &user))
        return ls_fail(err, -EACCES,
                       "this server cannot tell which user you are; have it started with "
                       "--token-file, or with --listen unix:PATH");
    return user == 0 || user == geteuid() || is_member(user, getegid()) ? 0 : refuse(user, err);
}
