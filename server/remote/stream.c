#include "remote/stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/log.h"

static const char CONSUMER[] = "workers";

enum {
    TIMEOUT_MS = 2000,     /* for NATS to answer; a false alarm costs only a reconnection */
    PULL_MS = 1000,        /* bounds how long an idle worker takes to stop */
    MOST_WORKERS = 100000, /* lifts NATS's own limits above any --max-connections */
};
/* After this, an id goes to another worker, in case the first died before it had the lease. */
static const int64_t ACK_NANOSECONDS = 3000000000;

/* The library's last error has more detail, but may be left from an earlier call. */
static bool check(natsStatus status, const char *action, Error *error) {
    if (status == NATS_OK)
        return true;
    natsStatus last = NATS_OK;
    const char *detail = nats_GetLastError(&last), *words = last == status ? strstr(detail, "): ") : NULL;
    return error_set(error, ERROR_RESOURCE, "NATS did not %s: %s", action,
                     words ? words + strlen("): ") : natsStatus_GetText(status));
}

/* The library would quote the bad part of a URL, which may be its password. */
static bool connect_to_server(JobStream *stream, natsOptions *options, Error *error) {
    const natsStatus status = nats_link_open(&stream->link, options, TIMEOUT_MS);
    return status == NATS_INVALID_ARG
               ? error_set(error, ERROR_INVALID,
                           "--nats is not a URL; write nats://[USER:PASSWORD@]HOST:PORT")
               : check(status, "answer", error);
}

/* The library ignores the scheme, and would send a password in the clear to a server that asks for no TLS. */
static bool wants_tls(const char *url) {
    return strncasecmp(url, "tls://", strlen("tls://")) == 0;
}

/* The library's own handler would write plain text into the log, and read a subscription that may be gone. */
static void log_complaint(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                          void *context) {
    (void)connection, (void)subscription, (void)context;
    log_fault("NATS says: %s", natsStatus_GetText(status));
}

/* The library can only add to OpenSSL's default file and folder, so those are moved. */
bool streams_trust(const char *ca_file, Error *error) {
    return !ca_file ||
           (setenv("SSL_CERT_FILE", ca_file, 1) == 0 && setenv("SSL_CERT_DIR", ca_file, 1) == 0) ||
           error_set(error, ERROR_RESOURCE, "out of memory");
}

/* OpenSSL would pass over a default file that it cannot read, and blame the server. */
static bool check_authorities(const char *ca_file, Error *error) {
    natsOptions *options = NULL;
    const bool readable =
        check(natsOptions_Create(&options), "start", error) &&
        (natsOptions_LoadCATrustedCertificates(options, ca_file) == NATS_OK ||
         error_set(error, ERROR_INVALID, "cannot read PEM certificates from the --ca-file %s", ca_file));
    natsOptions_Destroy(options);
    return readable;
}

bool streams_start(const char *ca_file, Error *error) {
    return (nats_Open(-1) == NATS_OK || error_set(error, ERROR_RESOURCE, "cannot start the NATS library")) &&
           (!ca_file || check_authorities(ca_file, error));
}

/* Stands in for the library's own, so that each message is freed at once and not by a thread of the library.
 * In libnats 3.10 that thread may end before a closed connection's last subscription, whose messages leak. */
bool natsGC_collect(void *item);
bool natsGC_collect(void *item) {
    (void)item;
    return false;
}

void streams_stop(void) {
    nats_CloseAndWait(TIMEOUT_MS);
}

bool stream_open(JobStream *stream, const char *url, const char *name, Error *error) {
    snprintf(stream->name, sizeof stream->name, "%s", name);
    natsOptions *options = NULL;
    const bool opened = check(natsOptions_Create(&options), "start", error) &&
                        check(natsOptions_SetURL(options, url), "take the URL", error) &&
                        check(natsOptions_SetSecure(options, wants_tls(url)), "start", error) &&
                        check(natsOptions_SetSendAsap(options, true), "start", error) &&
                        check(natsOptions_SetErrorHandler(options, log_complaint, NULL), "start", error) &&
                        connect_to_server(stream, options, error) &&
                        check(natsConnection_JetStream(&stream->jetstream, stream->link.connection,
                                                       &(jsOptions){.Wait = TIMEOUT_MS}),
                              "start", error);
    natsOptions_Destroy(options);
    return opened;
}

void stream_close(JobStream *stream) {
    nats_link_close(&stream->link);
    natsSubscription_Destroy(stream->subscription);
    jsCtx_Destroy(stream->jetstream);
    *stream = (JobStream){0};
}

/* The daemon makes the consumer, because one that a subscription made is deleted with it. */
bool stream_reset(JobStream *stream, Error *error) {
    jsStreamConfig queue;
    jsStreamConfig_Init(&queue);
    queue.Name = stream->name;
    queue.Retention = js_WorkQueuePolicy;
    queue.Storage = js_MemoryStorage;
    jsConsumerConfig workers;
    jsConsumerConfig_Init(&workers);
    workers.Durable = CONSUMER;
    workers.AckPolicy = js_AckExplicit;
    workers.AckWait = ACK_NANOSECONDS;
    workers.MaxWaiting = workers.MaxAckPending = MOST_WORKERS;
    jsCtx *jetstream = stream->jetstream;
    const natsStatus added = js_AddStream(NULL, jetstream, &queue, NULL, NULL);
    return check(added, added == NATS_TIMEOUT ? "answer" : "make a stream, which needs 'nats-server -js'",
                 error) &&
           check(js_AddConsumer(NULL, jetstream, stream->name, &workers, NULL, NULL), "make a consumer",
                 error) &&
           check(js_PurgeStream(jetstream, stream->name, NULL, NULL), "empty the stream", error);
}

bool stream_publish(JobStream *stream, Names jobs, Error *error) {
    for (int i = 0; i < jobs.count; i++) {
        const char *id = names_at(jobs, i);
        if (!check(js_PublishAsync(stream->jetstream, stream->name, id, (int)strlen(id), NULL), "take a job",
                   error))
            return false;
    }
    return check(js_PublishAsyncComplete(stream->jetstream, &(jsPubOptions){.MaxWait = TIMEOUT_MS}),
                 "take the jobs", error);
}

bool stream_depth(JobStream *stream, int *depth, Error *error) {
    jsConsumerInfo *info = NULL;
    if (!check(js_GetConsumerInfo(&info, stream->jetstream, stream->name, CONSUMER, NULL, NULL),
               "find the daemon's queue", error))
        return false;
    *depth = (int)(info->NumPending + info->NumAckPending);
    jsConsumerInfo_Destroy(info);
    return true;
}

/* It asks for the consumer first, because subscribing would take NATS's silence for a yes. */
static bool subscribe(JobStream *stream, Error *error) {
    jsSubOptions binding;
    jsSubOptions_Init(&binding);
    binding.Stream = stream->name;
    binding.Consumer = CONSUMER;
    return stream_depth(stream, &(int){0}, error) &&
           check(js_PullSubscribe(&stream->subscription, stream->jetstream, NULL, CONSUMER, NULL, &binding,
                                  NULL),
                 "let the worker subscribe", error);
}

bool stream_pull(JobStream *stream, natsMsg **message, Error *error) {
    if (!stream->subscription && !subscribe(stream, error))
        return false;
    natsMsgList list = {0};
    const natsStatus status = natsSubscription_Fetch(&list, stream->subscription, 1, PULL_MS, NULL);
    *message = NULL;
    if (list.Count) {
        *message = list.Msgs[0];
        list.Msgs[0] = NULL;
    }
    natsMsgList_Destroy(&list);
    return status == NATS_TIMEOUT || check(status, "give a job", error);
}
