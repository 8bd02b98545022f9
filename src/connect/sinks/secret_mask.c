#include "connect/sinks/secret_mask.h"

#include "base/reader.h"

enum { SECRET_BYTES_MIN = 3, RUN_BYTES = 6 };

void secret_mask_add(struct secret_mask *mask, struct bytes secret)
{
    if (secret.size >= SECRET_BYTES_MIN)
        buffer_put_sized32(&mask->secrets, secret);
}

void secret_mask_apply(const struct secret_mask *mask, struct bytes text, uint8_t *out)
{
    memcpy(out, text.data, text.size);
    for (struct reader r = reader_of(buffer_bytes(&mask->secrets)); reader_has_more(&r);) {
        struct bytes secret = reader_sized32(&r);
        size_t run = MIN(secret.size, (size_t)RUN_BYTES);
        for (size_t at = 0; at + run <= text.size; at++) {
            if (memmem(secret.data, secret.size, text.data + at, run) != NULL)
                memset(out + at, '*', run);
        }
    }
}

void secret_mask_free(struct secret_mask *mask)
{
    if (mask->secrets.size > 0)
        explicit_bzero(mask->secrets.data, mask->secrets.size);
    buffer_free(&mask->secrets);
}
