/* TLS over one non-blocking socket. Reading and sending drive the handshake. Thread: the loop's. */
#pragma once

#include "net/outbox.h"
#include "net/tls.h"
#include "net/transfer.h"

struct tls_session;

/* Borrows `socket`. The context says which side this is. */
MUST_USE enum hr_status tls_session_open(struct tls_context *context, int socket,
                                         struct tls_session **out, struct hr_error *err);

/* Accepts NULL. */
void tls_session_free(struct tls_session *session);

/* TRANSFER_GO_ON means that input waits inside the session, where no socket event announces it. */
struct transfer tls_session_read(struct tls_session *session, uint8_t *out, size_t capacity,
                                 struct hr_error *err);

/* Sends from the front of `outbox`, through a buffer that exists only while it holds something. */
struct transfer tls_session_send(struct tls_session *session, struct outbox *outbox,
                                 struct hr_error *err);

/* Bytes taken from the outbox and not yet sent. */
size_t tls_session_unsent(const struct tls_session *session);

/* Whether the handshake, or a record, has begun and needs more from the peer. */
bool tls_session_is_midway(const struct tls_session *session);

/* Tells the peer that nothing more follows. False if the socket must become writable first. */
bool tls_session_end(struct tls_session *session);
