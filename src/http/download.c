/* Exports push and libmicrohttpd pulls, so an export runs on its own thread and writes to a pipe.
 */
#include "http/download.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "export/export.h"

enum { BLOCK_BYTES = 64 * 1024 };

struct download {
    const struct ls_format *format;
    struct ls_selector selector;
    struct ls_readers *readers;
    struct ls_reader *reader;
    int from, to; /* The pipe. The thread closes `to`. */
    pthread_t thread;
    bool joined;
    int rc; /* These two are the thread's until it is joined. */
    struct ls_error err;
};

/* Signals are blocked, so a write is whole or has failed. */
static ssize_t write_block(void *context, const char *bytes, size_t size) {
    struct download *download = context;
    if (write(download->to, bytes, size) == (ssize_t)size)
        return (ssize_t)size;
    ls_store_abort(download->reader->store, -EPIPE, &(struct ls_error){"the client has gone"});
    return 0;
}

static void *produce(void *context) {
    struct download *download = context;
    char buffer[BLOCK_BYTES];
    FILE *out = fopencookie(download, "w", (cookie_io_functions_t){.write = write_block});
    if (out) {
        setvbuf(out, buffer, _IOFBF, sizeof(buffer));
        download->rc = ls_export_write(download->format, download->reader->store,
                                       &download->selector, out, &download->err);
        fclose(out);
    } else {
        download->rc = ls_fail(&download->err, -ENOMEM, "out of memory");
    }
    ls_readers_give_back(download->readers, download->reader);
    close(download->to);
    return NULL;
}

static int outcome(struct download *download) {
    if (!download->joined)
        pthread_join(download->thread, NULL);
    download->joined = true;
    return download->rc;
}

static ssize_t read_block(void *context, LS_UNUSED uint64_t position, char *bytes, size_t most) {
    struct download *download = context;
    ssize_t size = read(download->from, bytes, most);
    if (size > 0)
        return size;
    return size == 0 && outcome(download) >= 0 ? MHD_CONTENT_READER_END_OF_STREAM
                                               : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void finish(void *context) {
    struct download *download = context;
    close(download->from);
    outcome(download);
    free(download);
}

/* On success the thread has the reader. */
static int start(struct download *download, struct ls_error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return ls_fail(err, -EAGAIN, "cannot export: %s", strerror(errno));
    download->from = ends[0];
    download->to = ends[1];
    int cause = pthread_create(&download->thread, NULL, produce, download);
    if (cause == 0)
        return 0;
    close(ends[0]);
    close(ends[1]);
    return ls_fail(err, -EAGAIN, "cannot export: %s", strerror(cause));
}

/* Takes `download`, which has been started. */
static struct ls_reply reply_with(struct download *download, bool head) {
    struct pollfd first = {download->from, POLLIN, 0};
    poll(&first, 1, -1);
    if ((first.revents & POLLHUP) && outcome(download) < 0) {
        struct ls_reply failure = ls_reply_failure(download->rc, &download->err);
        finish(download);
        return failure;
    }

    const struct ls_format *format = download->format;
    char disposition[96];
    snprintf(disposition, sizeof(disposition), "attachment; filename=\"loopscope%s\"",
             format->suffix);
    struct MHD_Response *response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES,
                                                                      read_block, download, finish);
    if (!response)
        finish(download);
    /* libmicrohttpd 0.9.75 sends the last chunk even to HEAD; HTTP/1.0 has no chunks. */
    else if (head)
        MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    return ls_reply_with(ls_reply_of(MHD_HTTP_OK, format->content_type, response),
                         "Content-Disposition", disposition);
}

struct ls_reply ls_download(const struct ls_request *request,
                            const struct ls_parameters *parameters) {
    const struct ls_format *format = parameters->format ? ls_format_find(parameters->format) : NULL;
    if (!format)
        return ls_reply_error(MHD_HTTP_BAD_REQUEST,
                              "format must be one of trace, otlp, pprof, folded, hgrm and csv");
    if (!format->write)
        return ls_reply_error(MHD_HTTP_BAD_REQUEST,
                              "%s is not served; on the host, use: loopscope export --format %s",
                              format->name, format->name);

    struct download *download = malloc(sizeof(*download));
    if (!download)
        return (struct ls_reply){0};
    struct ls_readers *readers = &request->backend->lanes[LS_LANE_EXPORTS];
    *download = (struct download){format, parameters->selector, .readers = readers};
    struct ls_error err;
    int rc = ls_readers_take(readers, &download->reader, &err);
    if (rc == 0 && (rc = start(download, &err)) < 0)
        ls_readers_give_back(readers, download->reader);
    if (rc == 0)
        return reply_with(download, request->head);
    free(download);
    return ls_reply_failure(rc, &err);
}
