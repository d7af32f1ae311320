#include "http/start.h"

#include <ctype.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "http/connections/access.h"
#include "render/text/terminal.h"

/* Long enough for a token that is too long to be seen as such. */
struct token_text {
    char text[2 * LS_TOKEN_MOST_BYTES];
};

static int read_token(const char *path, struct token_text *token, struct ls_error *err) {
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(token->text, 1, sizeof(token->text) - 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (cause)
        return ls_fail(err, -EINVAL, "cannot read the token in %s: %s", path, strerror(cause));
    if (memchr(token->text, '\0', size))
        return ls_fail(err, -EINVAL, "cannot read the token in %s: it is not UTF-8 text", path);
    token->text[size] = '\0';
    return 0;
}

/* Drops what editors add: a byte order mark, spaces and line ends. */
static const char *trim(char *text) {
    static const char mark[] = "\xef\xbb\xbf";
    if (strncmp(text, mark, strlen(mark)) == 0)
        text += strlen(mark);
    for (size_t length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text + strspn(text, " \t\r\n");
}

/* glibc raises these thresholds to fit the largest block it has freed, so one large reply would
 * leave each thread's arena that large for good. */
static void give_back_large_blocks(void) {
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

int ls_listen(const struct ls_listen *listen, const char *db, struct ls_server **out,
              struct ls_error *err) {
    const char *file = listen->token_file, *variable = getenv("LOOPSCOPE_TOKEN");
    struct ls_server_options options = {db, listen->address, .hosts = listen->hosts,
                                        .host_count = listen->host_count};
    *out = NULL;
    if (!options.address && (file || options.host_count))
        return ls_fail(err, -EINVAL, "--%s needs --listen", file ? "token-file" : "allow-host");
    if (!options.address)
        return 0;

    struct token_text token;
    snprintf(token.text, sizeof(token.text), "%s", variable ? variable : "");
    int rc = file ? read_token(file, &token, err) : 0;
    if (rc < 0)
        return rc;
    /* An empty variable is more likely a secret that failed to load than a wish for none. */
    if (file || variable)
        options.token = trim(token.text);
    give_back_large_blocks();
    rc = ls_server_start(&options, out, err);
    if (rc == 0)
        ls_complain("listening on %s", ls_server_url(*out));
    return rc;
}
