#include "base/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/reader.h"

/* Fewer bytes cost less to copy than to send by a call of their own. */
enum { HANDED_OVER_BYTES_MIN = 64 * 1024 };

/* The bytes of one output, as an extent of another. */
struct heap_source {
    struct source source;
    struct buffer bytes;
};

static struct buffer *bytes_of_source(struct source *source)
{
    return &CONTAINER_OF(source, struct heap_source, source)->bytes;
}

static ssize_t heap_send(struct source *source, int socket, uint64_t position, size_t size)
{
    ssize_t sent = send(socket, bytes_of_source(source)->data + position, size, MSG_NOSIGNAL);
    return sent < 0 ? -errno : sent;
}

static ssize_t heap_read(struct source *source, void *out, uint64_t position, size_t size)
{
    memcpy(out, bytes_of_source(source)->data + position, size);
    return (ssize_t)size;
}

static void heap_release(struct source *source)
{
    buffer_free(bytes_of_source(source));
    free(CONTAINER_OF(source, struct heap_source, source));
}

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

/* Takes the bytes, unless there is no memory to do so. */
static void hand_over(struct output *out, struct buffer *bytes)
{
    static const struct source_ops ops = {heap_send, heap_read, heap_release};
    struct heap_source *heap = malloc(sizeof *heap);
    if (heap == NULL)
        return;
    *heap = (struct heap_source){.source.ops = &ops, .bytes = *bytes};
    *bytes = (struct buffer){.failed = bytes->failed};
    output_put_extent(out, &heap->source, 0, heap->bytes.size);
}

void output_append(struct output *out, struct output *from)
{
    if (from->extent_count == 0 && from->bytes.size >= HANDED_OVER_BYTES_MIN)
        hand_over(out, &from->bytes);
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
