#include "record/records.h"

#include "record/gateway.h"
#include "record/kafka_body.h"

enum hr_status records_open(struct records *records, const struct envelope *batch,
                            struct bytes body, struct hr_error *err)
{
    return records_open_within(records, batch, body, KAFKA_BATCH_BYTES_MAX, err);
}

enum hr_status records_open_within(struct records *records, const struct envelope *batch,
                                   struct bytes body, size_t inflated_bytes_max,
                                   struct hr_error *err)
{
    *records = (struct records){.encoding = batch->encoding,
                                .base_time = batch->base_record_time_us,
                                .append_time_us = batch->append_time_us};
    if (batch->record_count == 0)
        return HR_OK;
    if (batch->encoding == BODY_KAFKA)
        return kafka_body_open(records, body, inflated_bytes_max, err);
    if (batch->encoding != BODY_IGGY)
        return error_set(err, HR_UNSUPPORTED, "a batch has a newer encoding");
    records->encoded = reader_of(body);
    return HR_OK;
}

bool records_next(struct records *records, struct record *out)
{
    if (records->encoding == BODY_KAFKA)
        return kafka_record_next(records, out);
    struct iggy_message message;
    if (!iggy_message_next(&records->encoded, &message))
        return false;
    gateway_read(&message, (uint64_t)records->base_time, records->append_time_us, out);
    return true;
}

bool record_next_header(struct record_headers *headers, struct bytes *name, struct bytes *value)
{
    if (headers->form == HEADERS_KAFKA)
        return kafka_header_next(&headers->encoded, name, value);
    return gateway_header_next(headers, name, value);
}

enum hr_status records_close(struct records *records, enum hr_status status, struct hr_error *err)
{
    buffer_free(&records->inflated);
    if (records->encoded.failed)
        return error_set(err, HR_DAMAGED, "a stored record is malformed");
    return status;
}
