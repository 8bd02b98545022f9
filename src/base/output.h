/* Bytes to send, some of which may still lie in files. Zeroed memory is an empty output. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* A file whose bytes stay unchanged until it is released. Embedded in its owner; any thread. */
struct source {
    const struct source_ops *ops;
};

/* `send` and `read` return the bytes moved, which may be fewer than asked, or -errno.
 * -EINPROGRESS says that the bytes are being fetched: ask again shortly. */
struct source_ops {
    ssize_t (*send)(struct source *source, int socket, uint64_t position, size_t size);
    ssize_t (*read)(struct source *source, void *out, uint64_t position, size_t size);
    void (*release)(struct source *source);
};

struct extent {
    struct source *source;
    uint64_t position;
    size_t size;
    size_t before; /* it goes out before this index of the output's `bytes` */
};

struct output {
    struct buffer bytes;
    struct extent *extents; /* in the order of sending */
    size_t extent_count, extent_capacity;
    size_t extent_bytes;
};

static inline size_t output_size(const struct output *out)
{
    return out->bytes.size + out->extent_bytes;
}

/* Adds a range of a file after the bytes written so far. Takes over one reference to `source`,
 * even when it fails, which it reports through `bytes.failed`. */
void output_put_extent(struct output *out, struct source *source, uint64_t position, size_t size);

/* Moves all of `from` to the end of `out`, and leaves it empty. Many bytes may become an extent. */
void output_append(struct output *out, struct output *from);

/* Drops every extent and all but the first `keep` bytes, and forgets a failure. */
void output_rewind(struct output *out, size_t keep);

/* Leaves an empty, usable output. */
void output_free(struct output *out);
