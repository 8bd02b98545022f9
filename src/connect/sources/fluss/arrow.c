#include "connect/sources/fluss/arrow.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/reader.h"
#include "connect/sources/fluss/arrow_message.h"

enum { VALIDITY, OFFSETS, VALUES, BUFFER_KINDS };

/* Its descendants follow it. A map's first is the row of its keys and values. */
struct arrow_array {
    const struct fluss_field *field;
    enum fluss_type type;
    size_t end; /* the array after its descendants */
    uint64_t length;
    bool has_nulls;
    struct bytes buffers[BUFFER_KINDS];
};

struct loader {
    struct arrow_batch *batch;
    struct reader nodes, buffers;
    struct bytes body;
    bool is_out_of_memory;
};

static bool has_offsets(enum fluss_type type)
{
    return type == FLUSS_CHAR || type == FLUSS_STRING || type == FLUSS_BYTES ||
           type == FLUSS_ARRAY || type == FLUSS_MAP;
}

static bool has_values(enum fluss_type type)
{
    return type != FLUSS_ARRAY && type != FLUSS_MAP && type != FLUSS_ROW;
}

static struct bytes take_buffer(struct loader *loader)
{
    uint64_t at = reader_u64(&loader->buffers), size = reader_u64(&loader->buffers);
    struct reader body = reader_of(loader->body);
    reader_bytes(&body, size > 0 ? at : 0);
    struct bytes buffer = reader_bytes(&body, size);
    reader_require(&loader->buffers, !body.failed);
    return buffer;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by FLUSS_DEPTH_MAX */
static void take_array(struct loader *loader, const struct fluss_field *field, enum fluss_type type)
{
    struct arrow_batch *batch = loader->batch;
    size_t index = batch->array_count;
    if (!array_reserve(&batch->arrays, &batch->array_capacity, index + 1, sizeof *batch->arrays)) {
        loader->is_out_of_memory = true;
        return;
    }
    struct arrow_array *array = &batch->arrays[batch->array_count++];
    *array = (struct arrow_array){.field = field, .type = type};
    array->length = reader_u64(&loader->nodes);
    array->has_nulls = reader_u64(&loader->nodes) != 0;
    reader_require(&loader->nodes, array->length <= INT32_MAX);
    struct bytes validity = take_buffer(loader);
    if (array->has_nulls)
        array->buffers[VALIDITY] = validity;
    if (has_offsets(type))
        array->buffers[OFFSETS] = take_buffer(loader);
    if (has_values(type))
        array->buffers[VALUES] = take_buffer(loader);

    if (type == FLUSS_MAP)
        take_array(loader, field, FLUSS_ROW);
    for (size_t i = 0; type != FLUSS_MAP && i < field->child_count; i++)
        take_array(loader, &field->children[i], field->children[i].type);
    batch->arrays[index].end = batch->array_count;
}

/* A compressed buffer starts with its full size, or with -1 if it was left as it is. */
static uint64_t inflated_size(struct bytes buffer)
{
    uint64_t size = buffer.size >= 8 ? load_u64(buffer.data) : 0;
    return size == UINT64_MAX ? 0 : size;
}

static enum hr_status inflate_buffer(struct arrow_batch *batch, enum arrow_codec codec,
                                     struct bytes *buffer, struct hr_error *err)
{
    if (buffer->size == 0)
        return HR_OK;
    if (buffer->size < 8)
        return error_set(err, HR_DAMAGED, "a compressed buffer is shorter than its header");
    uint64_t size = load_u64(buffer->data);
    struct bytes rest = {buffer->data + 8, buffer->size - 8};
    if (size == UINT64_MAX || size == 0) {
        *buffer = (struct bytes){rest.data, size == 0 ? 0 : rest.size};
        return HR_OK;
    }
    uint8_t *room = batch->inflated.data + batch->inflated.size;
    batch->inflated.size += size;
    *buffer = (struct bytes){room, size};
    return inflater_run(&batch->inflater, codec, rest, room, size, err);
}

static enum hr_status inflate_all(struct arrow_batch *batch, enum arrow_codec codec,
                                  size_t size_max, struct hr_error *err)
{
    size_t total = 0;
    for (size_t i = 0; i < batch->array_count * BUFFER_KINDS; i++) {
        uint64_t size = inflated_size(batch->arrays[i / BUFFER_KINDS].buffers[i % BUFFER_KINDS]);
        if (size > size_max - total)
            return error_set(err, HR_TOO_LARGE,
                             "a batch decompresses to more than the %zu bytes of max_batch_size",
                             size_max);
        total += size;
    }
    batch->inflated.size = 0;
    if (!buffer_reserve(&batch->inflated, total + 1)) {
        buffer_free(&batch->inflated);
        return error_no_memory(err);
    }
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < batch->array_count * BUFFER_KINDS; i++)
        status = inflate_buffer(batch, codec,
                                &batch->arrays[i / BUFFER_KINDS].buffers[i % BUFFER_KINDS], err);
    return status;
}

static size_t value_size(const struct fluss_field *field)
{
    switch (field->type) {
    case FLUSS_TINYINT:
        return 1;
    case FLUSS_SMALLINT:
        return 2;
    case FLUSS_INT:
    case FLUSS_FLOAT:
    case FLUSS_DATE:
        return 4;
    case FLUSS_TIME:
        return field->precision <= 3 ? 4 : 8;
    case FLUSS_DECIMAL:
        return 16;
    case FLUSS_BINARY:
        return field->length;
    default:
        return 8;
    }
}

static size_t offset_at(const struct arrow_array *array, size_t row)
{
    return load_u32(array->buffers[OFFSETS].data + 4 * row);
}

static bool offsets_are_sound(const struct arrow_array *array, uint64_t end)
{
    if (array->length == 0)
        return true;
    if (array->buffers[OFFSETS].size < 4 * (array->length + 1))
        return false;
    bool rising = true;
    for (size_t row = 0; row < array->length; row++)
        rising &= offset_at(array, row) <= offset_at(array, row + 1);
    return rising && offset_at(array, array->length) <= end;
}

static bool is_sound(const struct arrow_batch *batch, size_t index)
{
    const struct arrow_array *array = &batch->arrays[index];
    uint64_t bitmap_size = (array->length + 7) / 8;
    size_t values = array->buffers[VALUES].size;
    if (array->has_nulls && array->buffers[VALIDITY].size < bitmap_size)
        return false;
    if (has_offsets(array->type))
        return offsets_are_sound(array, has_values(array->type) ? values : array[1].length);
    if (array->type == FLUSS_BOOLEAN)
        return values >= bitmap_size;
    if (array->type != FLUSS_ROW)
        return values >= array->length * value_size(array->field);
    for (size_t child = index + 1; child < array->end; child = batch->arrays[child].end) {
        if (batch->arrays[child].length < array->length)
            return false;
    }
    return true;
}

static enum hr_status check_columns(const struct arrow_batch *batch,
                                    const struct arrow_input *input, struct hr_error *err)
{
    for (size_t i = 0; i < input->column_count; i++) {
        const struct arrow_column *column = &input->columns[i];
        if (!column->is_wanted)
            continue;
        const struct arrow_array *top = &batch->arrays[column->array];
        bool sound = top->length == input->row_count;
        for (size_t array = column->array; sound && array < top->end; array++)
            sound = is_sound(batch, array);
        if (!sound)
            return error_set(err, HR_DAMAGED, "the Arrow data of column \"%s\" is damaged",
                             column->field->name);
    }
    return HR_OK;
}

enum hr_status arrow_load(struct arrow_batch *batch, const struct arrow_input *input,
                          struct hr_error *err)
{
    struct arrow_message message;
    enum hr_status status = arrow_message_parse(input->message, &message, err);
    if (status != HR_OK)
        return status;
    struct loader loader = {.batch = batch,
                            .nodes = reader_of(message.nodes),
                            .buffers = reader_of(message.buffers),
                            .body = message.body};
    batch->array_count = 0;
    for (size_t i = 0; i < input->column_count; i++) {
        struct arrow_column *column = &input->columns[i];
        column->array = batch->array_count;
        take_array(&loader, column->field, column->field->type);
        if (!column->is_wanted)
            batch->array_count = column->array;
    }
    if (loader.is_out_of_memory)
        return error_no_memory(err);
    if (!reader_finish(&loader.nodes) || !reader_finish(&loader.buffers) ||
        message.row_count != input->row_count)
        return error_set(err, HR_DAMAGED, "a batch's Arrow metadata does not match its schema");
    if (message.codec != ARROW_UNCOMPRESSED)
        status = inflate_all(batch, message.codec, input->inflated_max, err);
    return status == HR_OK ? check_columns(batch, input, err) : status;
}

static bool bit_at(struct bytes bitmap, size_t row)
{
    return bitmap.data[row / 8] >> (row % 8) & 1;
}

static struct bytes bytes_at(const struct arrow_array *array, size_t first, size_t end)
{
    return first < end ? (struct bytes){array->buffers[VALUES].data + first, end - first}
                       : (struct bytes){0};
}

/* Arrow counts in the unit that the precision needs. A finer part is cut towards the past. */
static int64_t to_milliseconds(int64_t value, uint32_t precision)
{
    if (precision == 0)
        return (int64_t)((uint64_t)value * 1000);
    if (precision <= 3)
        return value;
    if (precision <= 6)
        return value / 1000 - (value % 1000 < 0);
    return value / 1000000 - (value % 1000000 < 0);
}

static int64_t integer_at(const struct arrow_array *array, size_t row)
{
    const uint8_t *values = array->buffers[VALUES].data;
    switch (value_size(array->field)) {
    case 1:
        return (int8_t)values[row];
    case 2:
        return (int16_t)load_u16(values + 2 * row);
    case 4:
        return (int32_t)load_u32(values + 4 * row);
    default:
        return (int64_t)load_u64(values + 8 * row);
    }
}

static void put_scalar(const struct arrow_array *array, size_t row, struct row_json *out)
{
    const struct fluss_field *field = array->field;
    const uint8_t *values = array->buffers[VALUES].data;
    switch (array->type) {
    case FLUSS_BOOLEAN:
        row_json_literal(out, bit_at(array->buffers[VALUES], row) ? "true" : "false");
        break;
    case FLUSS_FLOAT:
        row_json_float(out, load_u32(values + 4 * row));
        break;
    case FLUSS_DOUBLE:
        row_json_double(out, load_u64(values + 8 * row));
        break;
    case FLUSS_CHAR:
    case FLUSS_STRING:
        row_json_text(out, bytes_at(array, offset_at(array, row), offset_at(array, row + 1)));
        break;
    case FLUSS_BYTES:
        row_json_base64(out, bytes_at(array, offset_at(array, row), offset_at(array, row + 1)));
        break;
    case FLUSS_BINARY:
        row_json_base64(out, bytes_at(array, row * field->length, (row + 1) * field->length));
        break;
    case FLUSS_DECIMAL: {
        struct u128 halves = load_u128(values + 16 * row);
        row_json_decimal(out, (__int128_t)((__uint128_t)halves.high << 64 | halves.low),
                         field->scale);
        break;
    }
    case FLUSS_TIME:
    case FLUSS_TIMESTAMP:
        row_json_integer(out, to_milliseconds(integer_at(array, row), field->precision));
        break;
    default:
        row_json_integer(out, integer_at(array, row));
    }
}

/* NOLINTBEGIN(misc-no-recursion): bounded by FLUSS_DEPTH_MAX */
static void put_row(const struct arrow_batch *batch, size_t index, size_t row, struct row_json *out)
{
    row_json_literal(out, "{");
    for (size_t child = index + 1; child < batch->arrays[index].end;
         child = batch->arrays[child].end) {
        row_json_put(out, batch->arrays[child].field->key);
        arrow_put_value(batch, child, row, out);
    }
    row_json_close(out, '}');
}

static void put_items(const struct arrow_batch *batch, size_t index, size_t row,
                      struct row_json *out)
{
    const struct arrow_array *array = &batch->arrays[index];
    bool is_map = array->type == FLUSS_MAP;
    size_t keys = index + 2, values = is_map ? batch->arrays[keys].end : index + 1;
    size_t end = offset_at(array, row + 1);
    row_json_literal(out, is_map ? "{" : "[");
    for (size_t item = offset_at(array, row); item < end && !row_json_is_full(out); item++) {
        if (is_map) {
            size_t key = row_json_begin_key(out);
            arrow_put_value(batch, keys, item, out);
            row_json_end_key(out, key);
        }
        arrow_put_value(batch, values, item, out);
    }
    row_json_close(out, is_map ? '}' : ']');
}

void arrow_put_value(const struct arrow_batch *batch, size_t array, size_t row,
                     struct row_json *out)
{
    const struct arrow_array *of = &batch->arrays[array];
    if (of->has_nulls && !bit_at(of->buffers[VALIDITY], row))
        row_json_literal(out, "null");
    else if (has_values(of->type))
        put_scalar(of, row, out);
    else if (of->type == FLUSS_ROW)
        put_row(batch, array, row, out);
    else
        put_items(batch, array, row, out);
}
/* NOLINTEND(misc-no-recursion) */

void arrow_free(struct arrow_batch *batch)
{
    free(batch->arrays);
    buffer_free(&batch->inflated);
    inflater_free(&batch->inflater);
    *batch = (struct arrow_batch){0};
}
