#include "client/message.h"

#include "base/random.h"
#include "client/arguments.h"
#include "client/pairs.h"
#include "model/iggy_batch.h"

enum hr_status message_read(const void *given, struct message *out, struct hr_error *err)
{
    if (given == NULL)
        return error_null_argument(err);
    const struct hr_message *message = &out->given;
    enum hr_status status = HR_OK;
    if (*(const size_t *)given == sizeof *message)
        out->given = *(const struct hr_message *)given;
    else
        status = argument_read_struct(&out->given, sizeof *message, given, err);
    out->headers_size = 0;
    if (status == HR_OK && message->header_count > 0)
        status = pairs_measure(message->headers, message->header_count, "header",
                               &out->headers_size, err);
    if (status != HR_OK)
        return status;
    if (message->payload == NULL && message->payload_size > 0)
        return error_null_argument(err);
    if (message->payload_size > IGGY_PAYLOAD_BYTES_MAX)
        return error_set(err, HR_PAYLOAD_TOO_LARGE, "a payload may have %d bytes, not %zu",
                         IGGY_PAYLOAD_BYTES_MAX, message->payload_size);
    out->frame_size = IGGY_MESSAGE_HEADER_BYTES + message->payload_size + out->headers_size;
    return HR_OK;
}

void message_put(const struct message *message, uint32_t time_delta_us, struct u128 *next_id,
                 struct buffer *frames)
{
    const struct hr_message *given = &message->given;
    struct iggy_message frame = {.id = {given->id.low, given->id.high},
                                 .time_delta_us = time_delta_us,
                                 .payload = {given->payload, given->payload_size},
                                 .headers.size = message->headers_size};
    if ((frame.id.low | frame.id.high) == 0) {
        while (next_id->high == 0)
            random_fill(next_id, sizeof *next_id);
        frame.id = *next_id;
        next_id->low++;
    }
    iggy_message_begin(frames, &frame);
    if (given->header_count > 0)
        pairs_encode(given->headers, given->header_count, frames);
}

static enum hr_status convert_partitioning(const struct hr_send_options *options,
                                           struct partitioning *out, struct hr_error *err)
{
    /* Ignoring either would send the batch where the caller did not mean it to go. */
    if ((options->partition != 0 && options->partitioning != HR_PARTITIONING_BY_ID) ||
        (options->key_size != 0 && options->partitioning != HR_PARTITIONING_BY_KEY))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "a partition or key is given that `partitioning` does not use");
    switch (options->partitioning) {
    case HR_PARTITIONING_BALANCED:
        *out = (struct partitioning){.kind = PARTITIONING_BALANCED};
        return HR_OK;
    case HR_PARTITIONING_BY_ID:
        *out = (struct partitioning){.kind = PARTITIONING_ID, .id = options->partition};
        return HR_OK;
    case HR_PARTITIONING_BY_KEY:
        if (options->key == NULL || options->key_size == 0 || options->key_size > UINT8_MAX)
            return error_set(err, HR_INVALID_ARGUMENT, "a key must have 1 to 255 bytes");
        *out = (struct partitioning){.kind = PARTITIONING_KEY,
                                     .key = {options->key, options->key_size}};
        return HR_OK;
    }
    return error_set(err, HR_INVALID_ARGUMENT, "partitioning is not an enum hr_partitioning");
}

enum hr_status message_read_partitioning(const struct hr_send_options *given,
                                         struct partitioning *out, struct hr_error *err)
{
    struct hr_send_options chosen;
    enum hr_status status = argument_read_struct(&chosen, sizeof chosen, given, err);
    return status == HR_OK ? convert_partitioning(&chosen, out, err) : status;
}
