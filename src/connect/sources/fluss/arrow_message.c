/* The metadata is a flatbuffer. A table there starts with the distance back to its directory, which
 * holds the place of each field; a reference is a distance forward. */
#include "connect/sources/fluss/arrow_message.h"

#include "base/reader.h"

enum { MESSAGE_TYPE = 1, MESSAGE_HEADER = 2, TYPE_RECORD_BATCH = 3 };
enum { BATCH_ROWS = 0, BATCH_NODES = 1, BATCH_BUFFERS = 2, BATCH_COMPRESSION = 3 };
enum { COMPRESSION_CODEC = 0, COMPRESSION_METHOD = 1 };

struct flat {
    struct bytes bytes;
    bool failed;
};

static struct bytes range_at(struct flat *flat, uint64_t at, uint64_t size)
{
    flat->failed |= at > flat->bytes.size || size > flat->bytes.size - at;
    return flat->failed ? (struct bytes){0} : (struct bytes){flat->bytes.data + at, size};
}

static uint64_t number_at(struct flat *flat, uint64_t at, size_t size)
{
    uint8_t number[8] = {0};
    struct bytes range = range_at(flat, at, size);
    if (range.size > 0)
        memcpy(number, range.data, size);
    return load_u64(number);
}

/* 0 if the table lacks the field. */
static uint64_t field_at(struct flat *flat, uint64_t table, unsigned field)
{
    uint64_t directory = table - (uint64_t)(int32_t)number_at(flat, table, 4);
    uint64_t entry = 4 + 2 * field;
    if (entry + 2 > number_at(flat, directory, 2))
        return 0;
    uint64_t distance = number_at(flat, directory + entry, 2);
    return distance > 0 ? table + distance : 0;
}

static uint64_t get_number(struct flat *flat, uint64_t table, unsigned field, size_t size)
{
    uint64_t at = field_at(flat, table, field);
    return at > 0 ? number_at(flat, at, size) : 0;
}

static uint64_t get_reference(struct flat *flat, uint64_t table, unsigned field)
{
    uint64_t at = field_at(flat, table, field);
    return at > 0 ? at + number_at(flat, at, 4) : 0;
}

static struct bytes get_vector(struct flat *flat, uint64_t table, unsigned field, size_t item_size)
{
    uint64_t at = get_reference(flat, table, field);
    return at > 0 ? range_at(flat, at + 4, number_at(flat, at, 4) * item_size) : (struct bytes){0};
}

enum hr_status arrow_message_parse(struct bytes input, struct arrow_message *out,
                                   struct hr_error *err)
{
    struct reader r = reader_of(input);
    reader_require(&r, reader_u32(&r) == UINT32_MAX);
    struct flat flat = {.bytes = reader_sized32(&r)};
    out->body = reader_rest(&r);

    uint64_t message = number_at(&flat, 0, 4);
    uint64_t type = get_number(&flat, message, MESSAGE_TYPE, 1);
    uint64_t batch = get_reference(&flat, message, MESSAGE_HEADER);
    out->row_count = get_number(&flat, batch, BATCH_ROWS, 8);
    out->nodes = get_vector(&flat, batch, BATCH_NODES, ARROW_NODE_SIZE);
    out->buffers = get_vector(&flat, batch, BATCH_BUFFERS, ARROW_BUFFER_SIZE);
    uint64_t compression = get_reference(&flat, batch, BATCH_COMPRESSION);
    uint8_t codec = UINT8_MAX;
    if (compression > 0) {
        codec = (uint8_t)get_number(&flat, compression, COMPRESSION_CODEC, 1);
        flat.failed |= get_number(&flat, compression, COMPRESSION_METHOD, 1) != 0;
    }
    if (r.failed || flat.failed || batch == 0 || type != TYPE_RECORD_BATCH)
        return error_set(err, HR_DAMAGED, "a batch's Arrow metadata is damaged");
    /* Arrow's Java library names "no compression" too, as -1. */
    if (codec != ARROW_LZ4 && codec != ARROW_ZSTD && codec != UINT8_MAX)
        return error_set(err, HR_DAMAGED, "a batch is damaged, or has the unknown compression %u",
                         codec);
    out->codec = codec == UINT8_MAX ? ARROW_UNCOMPRESSED : (enum arrow_codec)codec;
    return HR_OK;
}
