/* What the two kinds of poll have in common. */
#pragma once

#include "server/http/request.h"

#define HTTP_POLL_REPLY_BYTES_MAX (8 * MIB)

/* Fills in what the query says. False if it has refused the request. */
MUST_USE bool http_read_poll(struct http_request *request, struct broker_poll *poll);

/* Only a few polls read at once, which bounds the replies that are being made, and so not yet
 * counted. Unless the request is refused, `run` is called in its turn, which it must then end. */
void http_poll_queue(struct http_request *request, void (*run)(struct http_request *request));
void http_poll_end_turn(struct http_front *front);

/* For a poll's `encode`, on any thread. `frame_bytes_left` is a second limit, on the size that the
 * messages have in the binary protocol, and is counted down. */
enum hr_status http_encode_messages(struct broker_poll *poll, struct cursor *cursor,
                                    struct portion *portion, size_t *frame_bytes_left);

/* A reply is begun, given its messages, and ended. */
void http_begin_polled(struct buffer *out);
void http_end_polled(struct buffer *out, uint32_t partition, uint64_t end_offset, uint32_t count,
                     struct seat_context context);
