#include "record/checkpoint.h"

#include "base/reader.h"

enum { FIXED_BYTES = 17 };

void checkpoint_put(struct buffer *extensions, const struct checkpoint *checkpoint)
{
    buffer_put_u16(extensions, EXTENSION_CHECKPOINT);
    buffer_put_u16(extensions,
                   (uint16_t)(FIXED_BYTES + checkpoint->source.size + checkpoint->position.size));
    buffer_put_u64(extensions, checkpoint->writer.epoch);
    buffer_put_u64(extensions, checkpoint->writer.peer);
    buffer_put_sized8(extensions, checkpoint->source);
    buffer_put(extensions, checkpoint->position.data, checkpoint->position.size);
}

bool checkpoint_find(const struct envelope *batch, struct checkpoint *out)
{
    if (batch->extensions.size == 0)
        return false;
    struct reader r = reader_of(envelope_find_extension(batch, EXTENSION_CHECKPOINT));
    out->writer.epoch = reader_u64(&r);
    out->writer.peer = reader_u64(&r);
    out->source = reader_sized8(&r);
    out->position = reader_rest(&r);
    return !r.failed;
}

void checkpoint_stamp(const struct envelope *batch, struct writer_id writer)
{
    uint8_t *at = (uint8_t *)envelope_find_extension(batch, EXTENSION_CHECKPOINT).data;
    store_u64(at, writer.epoch);
    store_u64(at + sizeof writer.epoch, writer.peer);
}
