/* How to reach a Kafka cluster: its address and the user's properties, from which librdkafka's
 * handles are made. All text of librdkafka's passes through here, which takes secrets out of it.
 * Any thread, once it is set up. */
#pragma once

#include <headrace/kafka_sync.h>
#include <librdkafka/rdkafka.h>
#include <pthread.h>

#include "base/buffer.h"
#include "base/error.h"

struct kafka_access {
    struct buffer properties; /* terminated keys and values in turn */
    int timeout_ms;
    void (*log)(void *context, enum hr_kafka_sync_level level, const char *line);
    void *context;

    pthread_mutex_t lock;
    struct hr_error refusal; /* the last failure to connect, which explains a timeout */
};

/* Reads `broker`, `properties`, `timeout_us`, `log` and `context`. Free it whatever the result. */
MUST_USE enum hr_status kafka_access_init(struct kafka_access *access,
                                          const struct hr_kafka_sync_options *options,
                                          struct hr_error *err);
void kafka_access_free(struct kafka_access *access);

/* The value that the user gave, or NULL. */
const char *kafka_access_property(const struct kafka_access *access, const char *key);

/* `own` is keys and values in turn, and then NULL; the user's properties win over them. */
MUST_USE enum hr_status kafka_access_configure(struct kafka_access *access, const char *const *own,
                                               rd_kafka_conf_t **out, struct hr_error *err);

/* Makes a consumer that has not yet connected. Takes `conf` over, also when it fails. */
MUST_USE enum hr_status kafka_access_open(struct kafka_access *access, rd_kafka_conf_t *conf,
                                          rd_kafka_t **out, struct hr_error *err);

/* Accepts NULL. */
void kafka_access_close(rd_kafka_t *kafka);

/* Of all topics, which can create none. The caller destroys it. */
MUST_USE enum hr_status kafka_access_metadata(struct kafka_access *access, rd_kafka_t *kafka,
                                              const rd_kafka_metadata_t **out,
                                              struct hr_error *err);

enum { KAFKA_CLUSTER_ID_CAPACITY = 256 };

/* As the last metadata gave it, or empty. */
void kafka_access_cluster_id(rd_kafka_t *kafka, char out[KAFKA_CLUSTER_ID_CAPACITY]);

/* Sets the offset of each partition to its RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. */
MUST_USE enum hr_status kafka_access_offsets(struct kafka_access *access, rd_kafka_t *kafka,
                                             rd_kafka_topic_partition_list_t *partitions,
                                             int64_t which, struct hr_error *err);

/* Never gives HR_OK. `text` may be NULL. */
enum hr_status kafka_access_error(struct kafka_access *access, rd_kafka_resp_err_t code,
                                  const char *text, struct hr_error *err);

void kafka_access_log(const struct kafka_access *access, enum hr_kafka_sync_level level,
                      const char *format, ...) PRINTF_LIKE(3);
