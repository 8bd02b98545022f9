/* A whole broker, with its threads and SQLite, on the simulated disk, behind calls that wait. All
 * topics are in the stream "s". A message is a number, and a payload that follows from it. */
#pragma once

#include "broker/barrier/barriers.h"
#include "broker/change.h"
#include "broker/consume.h"
#include "rig/sim_disk.h"
#include "rig/transcript.h"
#include "support/inbox.h"

struct broker_rig {
    struct sim *sim;
    struct transcript transcript;
    struct keyring keyring;
    struct broker_config config;
    struct broker *broker;
    struct inbox inbox;
    struct broker_client client; /* root */
    struct secret_text token;
    bool done, closed_cleanly;
    struct hr_error err; /* of the last call that failed */
};

struct broker_rig *broker_rig_create(void);
void broker_rig_free(struct broker_rig *rig);

/* Opens the broker, logs in, and makes the stream if it is missing. */
enum hr_status broker_rig_open(struct broker_rig *rig);
void broker_rig_close(struct broker_rig *rig);

/* Closes it with a dead disk. One of sim_revive() and sim_lose_*() is to follow. */
void broker_rig_kill(struct broker_rig *rig);

enum hr_status rig_change(struct broker_rig *rig, struct broker_change change);
struct place rig_place(const char *topic);
enum hr_status rig_act(struct broker_rig *rig, enum action action, const char *topic);
enum hr_status rig_create_topic(struct broker_rig *rig, const char *topic, uint32_t partitions,
                                enum durability messages, enum durability offsets);
bool rig_has_topic(struct broker_rig *rig, const char *topic);

/* Sends the numbers from `first` on as one batch. */
enum hr_status rig_send(struct broker_rig *rig, const char *topic, uint32_t partition,
                        uint64_t first, uint32_t count, uint64_t *base_offset);
enum hr_status rig_flush(struct broker_rig *rig, const char *topic, uint32_t partition);

struct rig_messages {
    uint32_t count;
    uint64_t first_offset; /* the others follow it without a gap */
    uint64_t numbers[4096];
};

/* As consumer 1. Fails the test on a payload that is not intact. */
enum hr_status rig_poll(struct broker_rig *rig, const char *topic, uint32_t partition,
                        enum poll_from from, bool auto_commit, struct rig_messages *out);

enum hr_status rig_commit(struct broker_rig *rig, const char *topic, uint32_t partition,
                          uint32_t consumer, struct stored_offset value);
struct stored_offset rig_offset(struct broker_rig *rig, const char *topic, uint32_t partition,
                                uint32_t consumer);

/* On the group "g". The caller frees the request's arena. */
enum hr_status rig_barrier(struct broker_rig *rig, struct broker_barrier *request);

/* As assert_status(), with the rig's error. */
#define assert_rig(rig, call, expected) assert_status_of((rig)->err, call, expected)
