/* The source `kafka`: copies Kafka's topics with their partitions and offsets. */
#pragma once

#include "connect/source.h"

#define KAFKA_DEFAULT_STREAM "kafka"

/* Its settings are a struct kafka_settings. */
extern const struct source_kind kafka_source;
