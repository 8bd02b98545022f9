#include "base/output.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/reader.h"

void output_put_extent(struct output *out, struct source *source, uint64_t position, size_t size)
{
    if (!array_reserve(&out->extents, &out->extent_capacity, out->extent_count + 1,
                       sizeof *out->extents)) {
        out->bytes.failed = true;
        source->ops->release(source);
        return;
    }
    out->extents[out->extent_count++] = (struct extent){source, position, size, out->bytes.size};
    out->extent_bytes += size;
}

void output_append(struct output *out, struct output *from)
{
    struct reader rest = reader_of(buffer_bytes(&from->bytes));
    for (size_t i = 0; i <= from->extent_count; i++) {
        const struct extent *extent = i < from->extent_count ? &from->extents[i] : NULL;
        struct bytes run = reader_bytes(
            &rest, rest.left - (extent != NULL ? from->bytes.size - extent->before : 0));
        buffer_put(&out->bytes, run.data, run.size);
        if (extent != NULL)
            output_put_extent(out, extent->source, extent->position, extent->size);
    }
    out->bytes.failed |= from->bytes.failed;
    from->extent_count = 0;
    output_free(from);
}

void output_rewind(struct output *out, size_t keep)
{
    for (size_t i = 0; i < out->extent_count; i++)
        out->extents[i].source->ops->release(out->extents[i].source);
    out->extent_count = 0;
    out->extent_bytes = 0;
    out->bytes.size = MIN(keep, out->bytes.size);
    out->bytes.failed = out->bytes.size < keep;
}

void output_free(struct output *out)
{
    output_rewind(out, 0);
    buffer_free(&out->bytes);
    free(out->extents);
    *out = (struct output){0};
}
