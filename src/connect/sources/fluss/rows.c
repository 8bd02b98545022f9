/* A row is a bitmap of its nulls and then its other values. INDEXED has the lengths of the values
 * in a table between the two; COMPACTED has each before its value, and all its integers of 32 or 64
 * bits are varints. Arrays are the same in both. */
#include "connect/sources/fluss/rows.h"

#include "base/big_endian.h"

enum { LONG_DECIMAL_DIGITS_MAX = 18, MILLISECOND_DIGITS = 3 };

/* 0 for a value that is bytes. */
static size_t fixed_size(const struct fluss_field *field)
{
    switch (field->type) {
    case FLUSS_BOOLEAN:
    case FLUSS_TINYINT:
        return 1;
    case FLUSS_SMALLINT:
        return 2;
    case FLUSS_INT:
    case FLUSS_FLOAT:
    case FLUSS_DATE:
    case FLUSS_TIME:
        return 4;
    case FLUSS_BIGINT:
    case FLUSS_DOUBLE:
    case FLUSS_TIMESTAMP:
        return 8;
    case FLUSS_DECIMAL:
        return field->precision <= LONG_DECIMAL_DIGITS_MAX ? 8 : 0;
    default:
        return 0;
    }
}

static bool is_padded(const struct fluss_field *field)
{
    return field->type == FLUSS_CHAR || field->type == FLUSS_BINARY;
}

static bool has_nanoseconds(const struct fluss_field *field)
{
    return field->type == FLUSS_TIMESTAMP && field->precision > MILLISECOND_DIGITS;
}

static bool bit_at(struct bytes bitmap, size_t index)
{
    return bitmap.data[index / 8] >> (index % 8) & 1;
}

static uint64_t take_fixed(struct reader *r, size_t size)
{
    uint8_t number[8] = {0};
    struct bytes bytes = reader_bytes(r, size);
    if (!r->failed)
        memcpy(number, bytes.data, size);
    return load_u64(number);
}

struct row_cursor {
    enum fluss_format format;
    const struct fluss_field *row;
    struct bytes nulls;
    struct reader lengths, values;
};

static struct row_cursor row_open(enum fluss_format format, const struct fluss_field *row,
                                  struct bytes bytes)
{
    struct row_cursor cursor = {.format = format, .row = row, .values = reader_of(bytes)};
    cursor.nulls = reader_bytes(&cursor.values, (row->child_count + 7) / 8);
    size_t lengths = 0;
    for (size_t i = 0; format == FLUSS_INDEXED && i < row->child_count; i++)
        lengths += fixed_size(&row->children[i]) == 0 && !is_padded(&row->children[i]);
    cursor.lengths = reader_of(reader_bytes(&cursor.values, 4 * lengths));
    return cursor;
}

static struct row_cell take_indexed(struct row_cursor *cursor, const struct fluss_field *field)
{
    struct row_cell cell = {0};
    size_t size = fixed_size(field);
    if (size > 0)
        cell.bits = take_fixed(&cursor->values, size);
    else
        cell.bytes = reader_bytes(&cursor->values,
                                  is_padded(field) ? field->length : reader_u32(&cursor->lengths));
    if (has_nanoseconds(field))
        reader_u32(&cursor->values);
    while (field->type == FLUSS_CHAR && cell.bytes.size > 0 &&
           cell.bytes.data[cell.bytes.size - 1] == 0)
        cell.bytes.size--;
    return cell;
}

static struct row_cell take_compacted(struct reader *r, const struct fluss_field *field)
{
    struct row_cell cell = {0};
    size_t size = fixed_size(field);
    if (size == 0)
        cell.bytes = reader_bytes(r, reader_uvarint(r));
    else if (size < 4 || field->type == FLUSS_FLOAT || field->type == FLUSS_DOUBLE)
        cell.bits = take_fixed(r, size);
    else
        cell.bits = reader_uvarint(r);
    if (has_nanoseconds(field))
        reader_uvarint(r);
    return cell;
}

/* Fields are taken in their order. After damage each is null. */
static struct row_cell row_take(struct row_cursor *cursor, size_t index)
{
    const struct fluss_field *field = &cursor->row->children[index];
    if (cursor->values.failed || bit_at(cursor->nulls, index))
        return (struct row_cell){.is_null = true};
    struct row_cell cell = cursor->format == FLUSS_INDEXED ? take_indexed(cursor, field)
                                                           : take_compacted(&cursor->values, field);
    cell.is_null = cursor->values.failed;
    return cell;
}

bool rows_split(enum fluss_format format, const struct fluss_field *schema, struct bytes row,
                struct row_cell *cells)
{
    struct row_cursor cursor = row_open(format, schema, row);
    for (size_t i = 0; i < schema->child_count; i++)
        cells[i] = row_take(&cursor, i);
    return !cursor.values.failed;
}

/* An array is a count, a bitmap of nulls, and a slot for each element. The slot of one that is
 * bytes holds up to seven itself, or else their offset in the array and their size. */
struct array_cursor {
    const struct fluss_field *element;
    struct bytes whole, nulls;
    struct reader slots;
    size_t count;
};

static struct array_cursor array_open(const struct fluss_field *element, struct bytes bytes)
{
    struct array_cursor cursor = {.element = element, .whole = bytes, .slots = reader_of(bytes)};
    cursor.count = reader_u32(&cursor.slots);
    cursor.nulls = reader_bytes(&cursor.slots, (cursor.count + 31) / 32 * 4);
    return cursor;
}

static struct row_cell array_take(struct array_cursor *cursor, size_t index)
{
    size_t size = fixed_size(cursor->element);
    const uint8_t *slot = cursor->slots.next;
    struct row_cell cell = {.bits = take_fixed(&cursor->slots, size > 0 ? size : 8)};
    if (cursor->slots.failed || bit_at(cursor->nulls, index))
        return (struct row_cell){.is_null = true};
    if (size > 0 && !has_nanoseconds(cursor->element))
        return cell;
    if (size == 0 && cell.bits >> 63) {
        cell.bytes = (struct bytes){slot, cell.bits >> 56 & 7};
        return cell;
    }
    struct reader r = reader_of(cursor->whole);
    reader_bytes(&r, cell.bits >> 32);
    if (size > 0)
        cell.bits = reader_u64(&r); /* the nanoseconds are in the place of the size */
    else
        cell.bytes = reader_bytes(&r, (uint32_t)cell.bits);
    reader_require(&cursor->slots, !r.failed);
    cell.is_null = r.failed;
    return cell;
}

static bool put_decimal(const struct fluss_field *field, const struct row_cell *cell,
                        struct row_json *out)
{
    __int128_t unscaled = (int64_t)cell->bits;
    if (fixed_size(field) == 0) { /* in two's complement, the highest byte first */
        if (cell->bytes.size == 0 || cell->bytes.size > sizeof unscaled)
            return false;
        unscaled = load_be(cell->bytes.data, 1);
        for (size_t i = 1; i < cell->bytes.size; i++)
            unscaled = unscaled * 256 + cell->bytes.data[i];
    }
    row_json_decimal(out, unscaled, field->scale);
    return true;
}

static void put_scalar(const struct fluss_field *field, const struct row_cell *cell,
                       struct row_json *out)
{
    switch (field->type) {
    case FLUSS_BOOLEAN:
        row_json_literal(out, cell->bits != 0 ? "true" : "false");
        break;
    case FLUSS_FLOAT:
        row_json_float(out, (uint32_t)cell->bits);
        break;
    case FLUSS_DOUBLE:
        row_json_double(out, cell->bits);
        break;
    case FLUSS_CHAR:
    case FLUSS_STRING:
        row_json_text(out, cell->bytes);
        break;
    case FLUSS_BINARY:
    case FLUSS_BYTES:
        row_json_base64(out, cell->bytes);
        break;
    default: {
        size_t unused_bits = (64 - 8 * fixed_size(field)) % 64;
        row_json_integer(out, (int64_t)(cell->bits << unused_bits) >> unused_bits);
    }
    }
}

/* NOLINTBEGIN(misc-no-recursion): bounded by FLUSS_DEPTH_MAX */
static bool put_row(enum fluss_format format, const struct fluss_field *row, struct bytes bytes,
                    struct row_json *out)
{
    struct row_cursor cursor = row_open(format, row, bytes);
    row_json_literal(out, "{");
    for (size_t i = 0; i < row->child_count; i++) {
        struct row_cell cell = row_take(&cursor, i);
        row_json_put(out, row->children[i].key);
        if (!rows_put_value(format, &row->children[i], &cell, out))
            return false;
    }
    row_json_close(out, '}');
    return !cursor.values.failed;
}

static bool put_element(enum fluss_format format, struct array_cursor *cursor, size_t index,
                        struct row_json *out)
{
    struct row_cell cell = array_take(cursor, index);
    return !cursor->slots.failed && rows_put_value(format, cursor->element, &cell, out);
}

static bool put_array(enum fluss_format format, const struct fluss_field *array, struct bytes bytes,
                      struct row_json *out)
{
    struct array_cursor elements = array_open(&array->children[0], bytes);
    row_json_literal(out, "[");
    for (size_t i = 0; i < elements.count && !row_json_is_full(out); i++) {
        if (!put_element(format, &elements, i, out))
            return false;
    }
    row_json_close(out, ']');
    return !elements.slots.failed;
}

static bool put_map(enum fluss_format format, const struct fluss_field *map, struct bytes bytes,
                    struct row_json *out)
{
    struct reader r = reader_of(bytes);
    struct array_cursor keys = array_open(&map->children[0], reader_sized32(&r));
    struct array_cursor values = array_open(&map->children[1], reader_rest(&r));
    if (keys.slots.failed || values.slots.failed || keys.count != values.count)
        return false;
    row_json_literal(out, "{");
    for (size_t i = 0; i < keys.count && !row_json_is_full(out); i++) {
        size_t key = row_json_begin_key(out);
        if (!put_element(format, &keys, i, out))
            return false;
        row_json_end_key(out, key);
        if (!put_element(format, &values, i, out))
            return false;
    }
    row_json_close(out, '}');
    return true;
}

bool rows_put_value(enum fluss_format format, const struct fluss_field *field,
                    const struct row_cell *cell, struct row_json *out)
{
    if (cell->is_null) {
        row_json_literal(out, "null");
        return true;
    }
    switch (field->type) {
    case FLUSS_ROW:
        return put_row(format, field, cell->bytes, out);
    case FLUSS_ARRAY:
        return put_array(format, field, cell->bytes, out);
    case FLUSS_MAP:
        return put_map(format, field, cell->bytes, out);
    case FLUSS_DECIMAL:
        return put_decimal(field, cell, out);
    default:
        put_scalar(field, cell, out);
        return true;
    }
}
/* NOLINTEND(misc-no-recursion) */
