/* A server in this process, on the simulated disk and behind socket pairs. Each begins from a copy
 * of the same data directory, so an input that fails does so alone too.
 *
 * That has the stream "s", with the topic "t" of two partitions, which hold batches of both
 * encodings, and its group "g"; the topics "copy", for Kafka sync, and "keyed", which is compacted;
 * the encrypted "e"/"t"; the user "ann"; the Kafka group "k"; and the barrier group "b", with a
 * cut. */
#pragma once

#include "fuzz/fuzz.h"
#include "wire/iggy/frame.h"

struct stage;

enum door { DOOR_IGGY, DOOR_KAFKA, DOOR_HTTP };

/* Iggy's door is always open, and with it this one. */
struct stage *stage_open(enum door door);

/* Requires a clean stop, and with `restarts` that the broker can open what it has left. */
void stage_close(struct stage *stage, bool restarts);

/* Root's. */
const char *stage_token(void);

int stage_connect(struct stage *stage, enum door door);

/* A connection that has ended drops the bytes. */
void stage_send(int socket, struct bytes bytes);

/* False if the server has nothing to say within a moment, as when a request waits. */
bool stage_stirs(int socket);

/* Each replaces what `out` holds with one frame. False if the connection has ended, which it must
 * do between frames. */
bool stage_hear_iggy(int socket, struct buffer *out);
bool stage_hear_kafka(int socket, struct buffer *out);

/* One of Iggy's connections. */
struct talk {
    int socket;
    enum iggy_dialect dialect;
    uint64_t client, session, number;
    uint64_t incarnation, owner_generation; /* for the next request, from 0.10 on */

    /* Of the last frame that was heard. */
    struct buffer frame;
    struct iggy_reply_header reply;
    bool is_eviction, is_success;
    struct bytes body; /* behind its result section */
};

/* Logs in as root. It is to be closed even if that fails. */
MUST_USE bool talk_open(struct talk *talk, struct stage *stage, enum iggy_dialect dialect);
void talk_close(struct talk *talk);

void talk_say(struct talk *talk, uint8_t operation, uint32_t code, struct bytes body);
MUST_USE bool talk_hear(struct talk *talk);

/* With a body as sample_spell() takes it. Requires success, and returns `talk->body`. */
struct bytes talk_ask(struct talk *talk, uint8_t operation, uint32_t code, const char *words);
