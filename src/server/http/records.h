/* Streams, topics, groups and users as the replies show them. Each needs a view of the catalog. */
#pragma once

#include "broker/view.h"

/* The narrowest thing that was found, with its topics, partitions, members or permissions. */
void http_put_found(struct buffer *out, const struct found *found, uint64_t op);

/* Iggy writes a size as text with its unit. */
void http_put_size(struct buffer *out, const char *key, uint64_t bytes);
