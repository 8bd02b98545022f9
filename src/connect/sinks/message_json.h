/* The JSON form of a message, which all sinks share. It takes one line; docs/sinks.md has its
 * members. Each function adds a value as json/writer.h does. */
#pragma once

#include "base/buffer.h"
#include "connect/sink.h"

void message_json_put(struct buffer *out, struct connector_topic topic, uint32_t partition,
                      const struct sink_message *message);

/* The list that is its member `headers`. */
void message_json_put_headers(struct buffer *out, const char *key,
                              const struct hr_polled_message *message);

/* Adds the payload without the space between its tokens, and with no comma before it. False, with
 * nothing added, if it is not JSON. */
MUST_USE bool message_json_put_embedded(struct buffer *out, struct bytes payload);
