#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "net/tls_session.h"

enum { STAGE_SIZE = 64 * KIB, READ_AHEAD_SIZE = 68 * KIB /* four whole records */ };

struct tls_context {
    pthread_mutex_t lock; /* guards `ssl`, of which each session has a reference */
    SSL_CTX *ssl;
    bool is_client;
    char *server_name; /* to announce; NULL for an IP address */
};

struct tls_session {
    SSL *ssl;
    uint8_t *stage;
    size_t stage_next, stage_end;
};

/* Takes the first cause in this thread's OpenSSL error queue, and empties the queue. */
static enum hr_status take_error(struct hr_error *err, const char *action, const char *object)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return error_system(err, ERR_GET_REASON(code), "%s %s", action, object);
    const char *reason = ERR_reason_error_string(code);
    return error_set(err, HR_TLS, "%s %s: %s", action, object, reason != NULL ? reason : "failed");
}

static enum hr_status new_context(const SSL_METHOD *method, struct tls_context **out,
                                  struct hr_error *err)
{
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return error_no_memory(err);
    pthread_mutex_init(&(*out)->lock, NULL);
    ERR_clear_error();
    SSL_CTX *ssl = (*out)->ssl = SSL_CTX_new(method);
    if (ssl == NULL)
        return take_error(err, "set up", "TLS");
    SSL_CTX_set_min_proto_version(ssl, TLS1_2_VERSION);
    /* Frames carry their own length, so a missing close_notify cannot cut one short unseen. */
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
                                 SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_read_ahead(ssl, 1);
    SSL_CTX_set_default_read_buffer_len(ssl, READ_AHEAD_SIZE);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    return HR_OK;
}

static enum hr_status keep_context(struct tls_context *context, enum hr_status status,
                                   struct tls_context **out)
{
    if (status == HR_OK)
        *out = context;
    else
        tls_context_free(context);
    return status;
}

static enum hr_status configure_server(SSL_CTX *ssl, const char *certificate_file,
                                       const char *key_file, struct hr_error *err)
{
    /* An empty passphrase makes an encrypted key an error instead of a prompt. */
    SSL_CTX_set_default_passwd_cb_userdata(ssl, "");

    if (SSL_CTX_use_certificate_chain_file(ssl, certificate_file) != 1)
        return take_error(err, "load the TLS certificate", certificate_file);
    if (SSL_CTX_use_PrivateKey_file(ssl, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(ssl) != 1)
        return take_error(err, "load the TLS key", key_file);
    return HR_OK;
}

enum hr_status tls_context_for_server(const char *certificate_file, const char *key_file,
                                      struct tls_context **out, struct hr_error *err)
{
    struct tls_context *context = NULL;
    enum hr_status status = new_context(TLS_server_method(), &context, err);
    if (status == HR_OK)
        status = configure_server(context->ssl, certificate_file, key_file, err);
    return keep_context(context, status, out);
}

void tls_context_swap(struct tls_context *context, struct tls_context *fresh)
{
    pthread_mutex_lock(&context->lock);
    SSL_CTX *old = context->ssl;
    context->ssl = fresh->ssl;
    pthread_mutex_unlock(&context->lock);
    fresh->ssl = old;
}

uint64_t tls_context_expiry(struct tls_context *context)
{
    struct tm utc;
    pthread_mutex_lock(&context->lock);
    int result = ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context->ssl)), &utc);
    pthread_mutex_unlock(&context->lock);
    time_t seconds = result == 1 ? timegm(&utc) : 0;
    return seconds > 0 ? (uint64_t)seconds : 0;
}

/* Frees `memory`. */
static char *text_of(BIO *memory, bool is_written)
{
    char *data = NULL;
    long size = is_written ? BIO_get_mem_data(memory, &data) : 0;
    char *text = size > 0 ? strndup(data, (size_t)size) : NULL;
    BIO_free(memory);
    return text;
}

enum hr_status tls_context_export(const struct tls_context *context, char **chain, char **key,
                                  struct hr_error *err)
{
    STACK_OF(X509) *issuers = NULL;
    BIO *memory = BIO_new(BIO_s_mem());
    bool is_written = memory != NULL && SSL_CTX_get0_chain_certs(context->ssl, &issuers) == 1 &&
                      PEM_write_bio_X509(memory, SSL_CTX_get0_certificate(context->ssl)) == 1;
    for (int i = 0; is_written && i < sk_X509_num(issuers); i++)
        is_written = PEM_write_bio_X509(memory, sk_X509_value(issuers, i)) == 1;
    *chain = text_of(memory, is_written);

    memory = BIO_new(BIO_s_secmem());
    *key = text_of(memory, memory != NULL && PEM_write_bio_PrivateKey(
                                                 memory, SSL_CTX_get0_privatekey(context->ssl),
                                                 NULL, NULL, 0, NULL, NULL) == 1);
    if (*chain != NULL && *key != NULL)
        return HR_OK;
    tls_export_free(*chain);
    tls_export_free(*key);
    return take_error(err, "copy", "the TLS certificate and key");
}

void tls_export_free(char *text)
{
    if (text != NULL)
        explicit_bzero(text, strlen(text));
    free(text);
}

static enum hr_status configure_client(struct tls_context *context, const char *name,
                                       const char *ca_file, bool verifies, struct hr_error *err)
{
    context->is_client = true;
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context->ssl);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, name) != 1) {
        ERR_clear_error();
        context->server_name = strdup(name);
        if (context->server_name == NULL || X509_VERIFY_PARAM_set1_host(checks, name, 0) != 1)
            return take_error(err, "set up TLS for", name);
    }
    if (!verifies)
        return HR_OK;
    SSL_CTX_set_verify(context->ssl, SSL_VERIFY_PEER, NULL);
    if (ca_file != NULL ? SSL_CTX_load_verify_file(context->ssl, ca_file) != 1
                        : SSL_CTX_set_default_verify_paths(context->ssl) != 1)
        return take_error(err, "load the TLS authorities of",
                          ca_file != NULL ? ca_file : "the system");
    return HR_OK;
}

enum hr_status tls_context_for_client(const char *name, const char *ca_file, bool verifies,
                                      struct tls_context **out, struct hr_error *err)
{
    struct tls_context *context = NULL;
    enum hr_status status = new_context(TLS_client_method(), &context, err);
    if (status == HR_OK)
        status = configure_client(context, name, ca_file, verifies, err);
    return keep_context(context, status, out);
}

void tls_context_free(struct tls_context *context)
{
    if (context == NULL)
        return;
    SSL_CTX_free(context->ssl);
    pthread_mutex_destroy(&context->lock);
    free(context->server_name);
    free(context);
}

enum hr_status tls_session_open(struct tls_context *context, int socket, struct tls_session **out,
                                struct hr_error *err)
{
    struct tls_session *session = calloc(1, sizeof *session);
    if (session == NULL)
        return error_no_memory(err);
    ERR_clear_error();
    pthread_mutex_lock(&context->lock);
    session->ssl = SSL_new(context->ssl);
    pthread_mutex_unlock(&context->lock);
    if (session->ssl == NULL || SSL_set_fd(session->ssl, socket) != 1 ||
        (context->server_name != NULL &&
         SSL_set_tlsext_host_name(session->ssl, context->server_name) != 1)) {
        tls_session_free(session);
        return take_error(err, "start", "TLS");
    }
    if (context->is_client)
        SSL_set_connect_state(session->ssl);
    else
        SSL_set_accept_state(session->ssl);
    *out = session;
    return HR_OK;
}

void tls_session_free(struct tls_session *session)
{
    if (session == NULL)
        return;
    SSL_free(session->ssl);
    free(session->stage);
    free(session);
}

/* Why a read or write moved nothing. */
static struct transfer explain(struct tls_session *session, struct hr_error *err)
{
    int errnum = errno;
    const char *phase = SSL_is_init_finished(session->ssl) ? "connection" : "handshake";
    switch (SSL_get_error(session->ssl, 0)) {
    case SSL_ERROR_WANT_READ:
        return (struct transfer){0, TRANSFER_NEEDS_READ};
    case SSL_ERROR_WANT_WRITE:
        return (struct transfer){0, TRANSFER_NEEDS_WRITE};
    case SSL_ERROR_ZERO_RETURN:
        if (SSL_is_init_finished(session->ssl))
            return (struct transfer){0, TRANSFER_ENDED};
        error_format(err, HR_DISCONNECTED, "TLS handshake: the peer closed the connection");
        break;
    case SSL_ERROR_SYSCALL:
        error_system(err, errnum != 0 ? errnum : ECONNRESET, "TLS %s", phase);
        ERR_clear_error();
        break;
    default:
        take_error(err, "TLS", phase);
        long verdict = SSL_get_verify_result(session->ssl);
        if (verdict != X509_V_OK && SSL_get_verify_mode(session->ssl) != SSL_VERIFY_NONE)
            error_format(err, HR_TLS, "TLS: its certificate is not accepted: %s",
                         X509_verify_cert_error_string(verdict));
    }
    return (struct transfer){0, TRANSFER_FAILED};
}

struct transfer tls_session_read(struct tls_session *session, uint8_t *out, size_t capacity,
                                 struct hr_error *err)
{
    size_t size = 0;
    ERR_clear_error();
    errno = 0;
    if (SSL_read_ex(session->ssl, out, capacity, &size) != 1)
        return explain(session, err);
    bool more = SSL_has_pending(session->ssl) || size == SSL3_RT_MAX_PLAIN_LENGTH;
    return (struct transfer){size, more ? TRANSFER_GO_ON : TRANSFER_NEEDS_READ};
}

static enum hr_status fill_stage(struct tls_session *session, struct outbox *outbox,
                                 struct hr_error *err)
{
    size_t capacity = MIN(outbox->size, (size_t)STAGE_SIZE);
    session->stage = malloc(capacity);
    if (session->stage == NULL)
        return error_no_memory(err);
    ssize_t size = outbox_read(outbox, session->stage, capacity);
    if (size < 0) {
        free(session->stage);
        session->stage = NULL;
        return size == -EINPROGRESS ? HR_WOULD_BLOCK
                                    : error_system(err, (int)-size, "read a file to send it");
    }
    session->stage_next = 0;
    session->stage_end = (size_t)size;
    return HR_OK;
}

struct transfer tls_session_send(struct tls_session *session, struct outbox *outbox,
                                 struct hr_error *err)
{
    enum hr_status status = session->stage == NULL ? fill_stage(session, outbox, err) : HR_OK;
    if (session->stage == NULL)
        return (struct transfer){0,
                                 status == HR_WOULD_BLOCK ? TRANSFER_NEEDS_TIME : TRANSFER_FAILED};
    size_t size = 0;
    ERR_clear_error();
    errno = 0;
    if (SSL_write_ex(session->ssl, session->stage + session->stage_next,
                     tls_session_unsent(session), &size) != 1) {
        struct transfer transfer = explain(session, err);
        if (transfer.next != TRANSFER_ENDED)
            return transfer;
        error_system(err, EPIPE, "TLS connection");
        return (struct transfer){0, TRANSFER_FAILED};
    }
    session->stage_next += size;
    if (tls_session_unsent(session) == 0) {
        free(session->stage);
        session->stage = NULL;
    }
    return (struct transfer){size, TRANSFER_GO_ON};
}

size_t tls_session_unsent(const struct tls_session *session)
{
    return session->stage_end - session->stage_next;
}

bool tls_session_is_midway(const struct tls_session *session)
{
    /* "RB" is OpenSSL's state between a record's header and the end of its body. */
    return !SSL_is_init_finished(session->ssl) || SSL_has_pending(session->ssl) ||
           strcmp(SSL_rstate_string(session->ssl), "RB") == 0;
}

bool tls_session_end(struct tls_session *session)
{
    if (!SSL_is_init_finished(session->ssl))
        return true;
    ERR_clear_error();
    int result = SSL_shutdown(session->ssl);
    bool blocked = result < 0 && SSL_get_error(session->ssl, result) == SSL_ERROR_WANT_WRITE;
    ERR_clear_error();
    return !blocked;
}
