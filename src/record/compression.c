#include "record/compression.h"

#include <lz4frame.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#include "base/big_endian.h"

#define XERIAL_MAGIC "\x82SNAPPY"

enum { XERIAL_HEADER_BYTES = 16, XERIAL_BLOCK_BYTES = 32 * 1024 };
enum { ROOM_BYTES_MIN = 32 * 1024, ZSTD_WINDOW_LOG_MAX = 27 };

/* What a streaming decoder has yet to read, and room for what it writes. */
struct flow {
    struct bytes input;
    uint8_t *room;
    size_t room_size;
};

enum progress { GOES_ON, FRAME_ENDED, BROKEN };

/* Moves `input` on, and leaves in `room_size` how much it wrote. */
typedef enum progress decoder_step(void *decoder, struct flow *flow);

static void consume(struct flow *flow, size_t read, size_t written)
{
    flow->input = (struct bytes){flow->input.data + read, flow->input.size - read};
    flow->room_size = written;
}

static enum progress step_gzip(void *decoder, struct flow *flow)
{
    z_stream *stream = decoder;
    stream->next_in = (Bytef *)flow->input.data;
    stream->avail_in = (uInt)flow->input.size;
    stream->next_out = flow->room;
    stream->avail_out = (uInt)flow->room_size;
    int result = inflate(stream, Z_NO_FLUSH);
    consume(flow, flow->input.size - stream->avail_in, flow->room_size - stream->avail_out);
    if (result == Z_STREAM_END)
        return inflateReset(stream) == Z_OK ? FRAME_ENDED : BROKEN;
    return result == Z_OK ? GOES_ON : BROKEN;
}

static enum progress step_lz4(void *decoder, struct flow *flow)
{
    size_t read = flow->input.size;
    size_t written = flow->room_size;
    size_t result = LZ4F_decompress(decoder, flow->room, &written, flow->input.data, &read, NULL);
    if (LZ4F_isError(result))
        return BROKEN;
    consume(flow, read, written);
    return result == 0 ? FRAME_ENDED : GOES_ON;
}

static enum progress step_zstd(void *decoder, struct flow *flow)
{
    ZSTD_inBuffer in = {flow->input.data, flow->input.size, 0};
    ZSTD_outBuffer out = {flow->room, flow->room_size, 0};
    size_t result = ZSTD_decompressStream(decoder, &out, &in);
    if (ZSTD_isError(result))
        return BROKEN;
    consume(flow, in.pos, out.pos);
    return result == 0 ? FRAME_ENDED : GOES_ON;
}

/* No size that the input claims is believed: the buffer grows with what really comes out. */
static enum hr_status pump(decoder_step *step, void *decoder, struct bytes input, size_t size_max,
                           struct buffer *out)
{
    struct flow flow = {.input = input};
    for (;;) {
        size_t wanted = MAX(MAX(out->size, 4 * input.size), (size_t)ROOM_BYTES_MIN);
        if (out->size == out->capacity &&
            !buffer_reserve(out, MIN(wanted, size_max + 1 - out->size)))
            return HR_NO_MEMORY;
        size_t unread = flow.input.size;
        flow.room = out->data + out->size;
        flow.room_size = MIN(out->capacity, size_max + 1) - out->size;
        enum progress progress = step(decoder, &flow);
        if (progress == BROKEN || (flow.room_size == 0 && flow.input.size == unread))
            return HR_INVALID_RECORD;
        out->size += flow.room_size;
        if (out->size > size_max)
            return HR_TOO_LARGE;
        if (progress == FRAME_ENDED && flow.input.size == 0)
            return HR_OK;
    }
}

static enum hr_status inflate_gzip(struct bytes input, size_t size_max, struct buffer *out)
{
    z_stream stream = {0};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        return HR_NO_MEMORY;
    enum hr_status status = pump(step_gzip, &stream, input, size_max, out);
    inflateEnd(&stream);
    return status;
}

static enum hr_status inflate_lz4(struct bytes input, size_t size_max, struct buffer *out)
{
    LZ4F_dctx *context = NULL;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        return HR_NO_MEMORY;
    enum hr_status status = pump(step_lz4, context, input, size_max, out);
    LZ4F_freeDecompressionContext(context);
    return status;
}

static enum hr_status inflate_zstd(struct bytes input, size_t size_max, struct buffer *out)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context == NULL)
        return HR_NO_MEMORY;
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG_MAX);
    enum hr_status status = pump(step_zstd, context, input, size_max, out);
    ZSTD_freeDCtx(context);
    return status;
}

static enum hr_status inflate_snappy_block(struct bytes block, size_t size_max, struct buffer *out)
{
    size_t size = 0;
    if (snappy_uncompressed_length((const char *)block.data, block.size, &size) != SNAPPY_OK)
        return HR_INVALID_RECORD;
    if (size > size_max - out->size)
        return HR_TOO_LARGE;
    if (!buffer_reserve(out, size + 1))
        return HR_NO_MEMORY;
    if (snappy_uncompress((const char *)block.data, block.size, (char *)out->data + out->size,
                          &size) != SNAPPY_OK)
        return HR_INVALID_RECORD;
    out->size += size;
    return HR_OK;
}

/* Java frames its blocks, and other clients send one bare. */
static enum hr_status inflate_snappy(struct bytes input, size_t size_max, struct buffer *out)
{
    if (input.size < XERIAL_HEADER_BYTES ||
        memcmp(input.data, XERIAL_MAGIC, sizeof XERIAL_MAGIC) != 0)
        return inflate_snappy_block(input, size_max, out);
    struct reader r = reader_of(input);
    reader_bytes(&r, XERIAL_HEADER_BYTES);
    enum hr_status status = HR_OK;
    while (status == HR_OK && r.left > 0) {
        struct bytes block = reader_bytes(&r, (uint32_t)reader_be(&r, 4));
        status = r.failed ? HR_INVALID_RECORD : inflate_snappy_block(block, size_max, out);
    }
    return status;
}

/* Each of these returns false if memory runs out. */

static bool deflate_gzip(struct bytes input, struct buffer *out)
{
    z_stream stream = {.next_in = (Bytef *)input.data, .avail_in = (uInt)input.size};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    stream.avail_out = (uInt)deflateBound(&stream, input.size);
    bool done = buffer_reserve(out, stream.avail_out);
    if (done) {
        stream.next_out = out->data + out->size;
        done = deflate(&stream, Z_FINISH) == Z_STREAM_END;
        out->size += stream.total_out;
    }
    deflateEnd(&stream);
    return done;
}

static bool deflate_snappy(struct bytes input, struct buffer *out)
{
    buffer_put(out, XERIAL_MAGIC, sizeof XERIAL_MAGIC);
    buffer_put_be(out, 4, 1); /* its version, and the oldest that can read it */
    buffer_put_be(out, 4, 1);
    for (size_t at = 0; at < input.size; at += XERIAL_BLOCK_BYTES) {
        size_t block_size = MIN(input.size - at, (size_t)XERIAL_BLOCK_BYTES);
        size_t size = snappy_max_compressed_length(block_size);
        if (!buffer_reserve(out, 4 + size) ||
            snappy_compress((const char *)input.data + at, block_size,
                            (char *)out->data + out->size + 4, &size) != SNAPPY_OK)
            return false;
        store_be(out->data + out->size, 4, (int64_t)size);
        out->size += 4 + size;
    }
    return true;
}

static bool deflate_lz4(struct bytes input, struct buffer *out)
{
    /* Java reads no other kind of block. */
    static const LZ4F_preferences_t form = {.frameInfo.blockMode = LZ4F_blockIndependent};
    size_t size = LZ4F_compressFrameBound(input.size, &form);
    if (!buffer_reserve(out, size))
        return false;
    size = LZ4F_compressFrame(out->data + out->size, size, input.data, input.size, &form);
    out->size += LZ4F_isError(size) ? 0 : size;
    return !LZ4F_isError(size);
}

static bool deflate_zstd(struct bytes input, struct buffer *out)
{
    size_t size = ZSTD_compressBound(input.size);
    if (!buffer_reserve(out, size))
        return false;
    size = ZSTD_compress(out->data + out->size, size, input.data, input.size, ZSTD_CLEVEL_DEFAULT);
    out->size += ZSTD_isError(size) ? 0 : size;
    return !ZSTD_isError(size);
}

static const struct {
    const char *name;
    enum hr_status (*inflate)(struct bytes input, size_t size_max, struct buffer *out);
    bool (*deflate)(struct bytes input, struct buffer *out);
} codecs[] = {
    [CODEC_GZIP] = {"gzip", inflate_gzip, deflate_gzip},
    [CODEC_SNAPPY] = {"snappy", inflate_snappy, deflate_snappy},
    [CODEC_LZ4] = {"lz4", inflate_lz4, deflate_lz4},
    [CODEC_ZSTD] = {"zstd", inflate_zstd, deflate_zstd},
};

enum hr_status compression_inflate(enum codec codec, struct bytes input, size_t size_max,
                                   struct buffer *out, struct hr_error *err)
{
    if (codec == CODEC_NONE || codec >= ARRAY_LENGTH(codecs))
        return error_set(err, HR_INVALID_RECORD, "there is no codec %u", codec);
    enum hr_status status = codecs[codec].inflate(input, size_max, out);
    if (status == HR_TOO_LARGE)
        return error_set(err, status, "the batch inflates to over %zu bytes", size_max);
    if (status == HR_INVALID_RECORD)
        return error_set(err, status, "the batch is not valid %s", codecs[codec].name);
    return status == HR_OK ? HR_OK : error_no_memory(err);
}

void compression_deflate(enum codec codec, struct bytes input, struct buffer *out)
{
    if (codec == CODEC_NONE)
        buffer_put(out, input.data, input.size);
    else if (!codecs[codec].deflate(input, out))
        out->failed = true;
}
