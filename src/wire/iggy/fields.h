/* The encodings that many of Iggy's requests share. A reader fails on anything invalid. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "model/reference.h"

struct bytes iggy_read_name(struct reader *r);

struct reference iggy_read_reference(struct reader *r);
void iggy_put_reference(struct buffer *out, struct reference reference);

struct partitioning iggy_read_partitioning(struct reader *r);
void iggy_put_partitioning(struct buffer *out, struct partitioning partitioning);

struct consumer iggy_read_consumer(struct reader *r);
void iggy_put_consumer(struct buffer *out, struct consumer consumer);

/* What polls and offset requests begin with. */
struct iggy_target {
    struct consumer consumer;
    struct reference stream, topic;
    bool has_partition;
    uint32_t partition;
};

struct iggy_target iggy_read_target(struct reader *r);
void iggy_put_target(struct buffer *out, const struct iggy_target *target);
