#include "net/tls_session.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

#include "net/tls_private.h"

enum { STAGE_SIZE = 64 * KIB };

struct tls_session {
    SSL *ssl;
    uint8_t *stage;
    size_t stage_next, stage_end;
};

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
        return tls_take_error(err, "start", "TLS");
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
        tls_take_error(err, "TLS", phase);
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
