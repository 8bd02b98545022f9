#include "net/outbox.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    /* A small output is copied behind the one before, so that any number fit into one call. */
    MERGE_BYTES_MAX = 2 * KIB,
    MERGED_BYTES_MAX = 60 * KIB,
    VECTORS_MAX = 256,
};

/* Always has something left to send. Extents shrink as they are sent, and none is empty. */
struct parcel {
    struct list link;
    struct output output;
    size_t next_byte;
    size_t next_extent; /* those before it have been released */
};

static struct parcel *parcel_of(struct list *link)
{
    return CONTAINER_OF(link, struct parcel, link);
}

static struct extent *parcel_extent(struct parcel *parcel)
{
    struct output *output = &parcel->output;
    return parcel->next_extent < output->extent_count ? &output->extents[parcel->next_extent]
                                                      : NULL;
}

/* The bytes that go out before the next extent. */
static size_t parcel_run(struct parcel *parcel)
{
    const struct extent *extent = parcel_extent(parcel);
    return (extent != NULL ? extent->before : parcel->output.bytes.size) - parcel->next_byte;
}

static void parcel_free(struct parcel *parcel)
{
    for (struct extent *extent; (extent = parcel_extent(parcel)) != NULL; parcel->next_extent++)
        extent->source->ops->release(extent->source);
    parcel->output.extent_count = 0;
    output_free(&parcel->output);
    free(parcel);
}

void outbox_init(struct outbox *outbox)
{
    list_init(&outbox->parcels);
    outbox->size = 0;
}

void outbox_clear(struct outbox *outbox)
{
    for (struct list *link; (link = list_shift(&outbox->parcels)) != NULL;)
        parcel_free(parcel_of(link));
    outbox->size = 0;
}

/* Bytes sent with MSG_MORE ahead of an empty extent would wait in the kernel. */
static void drop_empty_extents(struct output *output)
{
    size_t kept = 0;
    for (size_t i = 0; i < output->extent_count; i++) {
        struct extent extent = output->extents[i];
        if (extent.size > 0)
            output->extents[kept++] = extent;
        else
            extent.source->ops->release(extent.source);
    }
    output->extent_count = kept;
}

static bool merge(struct outbox *outbox, const struct output *output)
{
    if (outbox->size == 0 || output->extent_count > 0 || output->bytes.size > MERGE_BYTES_MAX)
        return false;
    struct buffer *tail = &parcel_of(outbox->parcels.previous)->output.bytes;
    if (tail->size > MERGED_BYTES_MAX)
        return false;
    buffer_put(tail, output->bytes.data, output->bytes.size);
    return !tail->failed;
}

bool outbox_push(struct outbox *outbox, struct output *output)
{
    drop_empty_extents(output);
    size_t size = output_size(output);
    if (size == 0 || merge(outbox, output)) {
        outbox->size += size;
        output_free(output);
        return true;
    }
    struct parcel *parcel = malloc(sizeof *parcel);
    if (parcel == NULL) {
        output_free(output);
        return false;
    }
    *parcel = (struct parcel){.output = *output};
    *output = (struct output){0};
    list_append(&outbox->parcels, &parcel->link);
    outbox->size += size;
    return true;
}

static void advance(struct outbox *outbox, size_t size)
{
    outbox->size -= size;
    while (size > 0) {
        struct parcel *parcel = parcel_of(outbox->parcels.next);
        size_t step = MIN(size, parcel_run(parcel));
        if (step > 0) {
            parcel->next_byte += step;
        } else {
            struct extent *extent = parcel_extent(parcel);
            step = MIN(size, extent->size);
            extent->position += step;
            extent->size -= step;
            if (extent->size == 0) {
                extent->source->ops->release(extent->source);
                parcel->next_extent++;
            }
        }
        size -= step;
        if (parcel_extent(parcel) == NULL && parcel_run(parcel) == 0)
            parcel_free(parcel_of(list_shift(&outbox->parcels)));
    }
}

static ssize_t send_bytes(struct outbox *outbox, int socket, bool *full)
{
    struct iovec vectors[VECTORS_MAX];
    struct msghdr message = {.msg_iov = vectors};
    size_t size = 0;
    LIST_EACH (link, &outbox->parcels) {
        struct parcel *parcel = parcel_of(link);
        size_t run = parcel_run(parcel);
        if (run > 0)
            vectors[message.msg_iovlen++] =
                (struct iovec){parcel->output.bytes.data + parcel->next_byte, run};
        size += run;
        if (parcel_extent(parcel) != NULL || message.msg_iovlen == VECTORS_MAX)
            break;
    }
    ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL | (size < outbox->size ? MSG_MORE : 0));
    if (sent < 0)
        return -errno;
    *full = (size_t)sent < size;
    return sent;
}

/* A source that moves nothing is shorter than its extent said. */
static ssize_t checked(ssize_t moved)
{
    return moved == 0 ? -ENODATA : moved;
}

ssize_t outbox_send(struct outbox *outbox, int socket, size_t limit, bool *full)
{
    struct parcel *parcel = parcel_of(outbox->parcels.next);
    ssize_t sent;
    *full = false;
    if (parcel_run(parcel) > 0) {
        sent = send_bytes(outbox, socket, full);
    } else {
        const struct extent *extent = parcel_extent(parcel);
        sent = checked(extent->source->ops->send(extent->source, socket, extent->position,
                                                 MIN(extent->size, limit)));
    }
    if (sent > 0)
        advance(outbox, (size_t)sent);
    return sent;
}

ssize_t outbox_read(struct outbox *outbox, uint8_t *out, size_t capacity)
{
    size_t size = 0;
    while (size < capacity && outbox->size > 0) {
        struct parcel *parcel = parcel_of(outbox->parcels.next);
        size_t step = MIN(parcel_run(parcel), capacity - size);
        if (step > 0) {
            memcpy(out + size, parcel->output.bytes.data + parcel->next_byte, step);
        } else {
            const struct extent *extent = parcel_extent(parcel);
            ssize_t got = checked(extent->source->ops->read(
                extent->source, out + size, extent->position, MIN(extent->size, capacity - size)));
            if (got < 0)
                return got == -EINPROGRESS && size > 0 ? (ssize_t)size : got;
            step = (size_t)got;
        }
        advance(outbox, step);
        size += step;
    }
    return (ssize_t)size;
}
