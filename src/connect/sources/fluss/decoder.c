#include "connect/sources/fluss/decoder.h"

#include <stdlib.h>

#include "base/arena.h"
#include "json/writer.h"

struct member {
    struct bytes key;
    int32_t column;   /* in the schema, or -1 for one that was added later */
    size_t projected; /* its place in a projected batch */
};

struct fluss_layout {
    const struct fluss_field *schema;
    struct member *members; /* of the JSON */
    size_t member_count;
    struct arrow_column *whole;
    struct arrow_column *projected; /* one for each member; NULL if the schema allows none */
    struct row_cell *cells;
};

static int compare_positions(const void *one, const void *other)
{
    return *(const int32_t *)one - *(const int32_t *)other;
}

static enum hr_status select_column(struct fluss_selection *selection, const char *name,
                                    const struct fluss_field *schema, struct hr_error *err)
{
    int32_t position = fluss_schema_find(schema, name);
    if (position < 0)
        return error_set(err, HR_INVALID_ARGUMENT, "columns: the table has no column \"%s\"", name);
    for (size_t i = 0; i < selection->count; i++) {
        if (selection->positions[i] == position)
            return error_set(err, HR_INVALID_ARGUMENT, "columns: \"%s\" is named twice", name);
    }
    selection->names[selection->count] = name;
    selection->positions[selection->count++] = position;
    return HR_OK;
}

enum hr_status fluss_selection_create(char *const *names, size_t count,
                                      const struct fluss_field *schema,
                                      struct fluss_selection **out, struct hr_error *err)
{
    struct arena arena = {0};
    struct fluss_selection *selection = arena_allocate(&arena, sizeof *selection);
    if (selection == NULL)
        return error_no_memory(err);
    selection->names = arena_allocate(&arena, schema->child_count * sizeof *selection->names);
    selection->positions = arena_allocate(&arena, schema->child_count * sizeof(int32_t));
    enum hr_status status = arena.failed ? error_no_memory(err) : HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = select_column(selection, names[i], schema, err);
    if (status != HR_OK) {
        arena_free(selection);
        return status;
    }
    qsort(selection->positions, selection->count, sizeof(int32_t), compare_positions);
    *out = selection;
    return HR_OK;
}

static void select_members(struct arena *arena, struct fluss_layout *layout,
                           const struct fluss_selection *selection)
{
    struct arrow_column *projected = arena_allocate(arena, selection->count * sizeof *projected);
    for (size_t i = 0; i < selection->count; i++) {
        struct member *member = &layout->members[i];
        struct buffer key = {0};
        json_put_key(&key, bytes_of_text(selection->names[i]));
        member->key = arena_bytes(arena, buffer_bytes(&key));
        arena->failed |= key.failed;
        buffer_free(&key);
        member->column = fluss_schema_find(layout->schema, selection->names[i]);
        if (member->column >= 0)
            layout->whole[member->column].is_wanted = true;
        const int32_t *place = bsearch(&member->column, selection->positions, selection->count,
                                       sizeof(int32_t), compare_positions);
        if (place == NULL || projected == NULL) {
            projected = NULL;
            continue;
        }
        member->projected = (size_t)(place - selection->positions);
        projected[member->projected] = layout->whole[member->column];
    }
    layout->projected = projected;
}

struct fluss_layout *fluss_layout_create(const struct fluss_field *schema,
                                         const struct fluss_selection *selection)
{
    struct arena arena = {0};
    struct fluss_layout *layout = arena_allocate(&arena, sizeof *layout);
    if (layout == NULL)
        return NULL;
    bool wants_all = selection->count == 0;
    layout->schema = schema;
    layout->member_count = wants_all ? schema->child_count : selection->count;
    layout->members = arena_allocate(&arena, layout->member_count * sizeof *layout->members);
    layout->whole = arena_allocate(&arena, schema->child_count * sizeof *layout->whole);
    layout->cells = arena_allocate(&arena, schema->child_count * sizeof *layout->cells);
    for (size_t i = 0; !arena.failed && i < schema->child_count; i++) {
        const struct fluss_field *field = &schema->children[i];
        layout->whole[i] = (struct arrow_column){.field = field, .is_wanted = wants_all};
        if (wants_all)
            layout->members[i] = (struct member){.key = field->key, .column = (int32_t)i};
    }
    if (!arena.failed && !wants_all)
        select_members(&arena, layout, selection);
    if (!arena.failed)
        return layout;
    arena_free(layout);
    return NULL;
}

bool fluss_layout_allows_projection(const struct fluss_layout *layout)
{
    return layout->projected != NULL;
}

static enum hr_status unknown_change(uint8_t change, struct hr_error *err)
{
    return error_set(err, HR_DAMAGED, "a row has the unknown change type %u", change);
}

static enum hr_status begin_arrow(struct fluss_decoder *decoder, const struct fluss_batch *batch,
                                  struct hr_error *err)
{
    const struct fluss_layout *layout = decoder->layout;
    decoder->changes =
        reader_bytes(&decoder->records, batch->is_append_only ? 0 : batch->row_count);
    for (size_t i = 0; i < decoder->changes.size; i++) {
        if (decoder->changes.data[i] > FLUSS_DELETE)
            return unknown_change(decoder->changes.data[i], err);
    }
    struct arrow_input input = {
        .message = reader_rest(&decoder->records),
        .columns = decoder->is_projected ? layout->projected : layout->whole,
        .column_count = decoder->is_projected ? layout->member_count : layout->schema->child_count,
        .row_count = batch->row_count,
        .inflated_max = decoder->size_max,
    };
    return arrow_load(&decoder->arrow, &input, err);
}

enum hr_status fluss_decoder_begin(struct fluss_decoder *decoder, struct fluss_layout *layout,
                                   const struct fluss_batch *batch, bool is_projected,
                                   struct hr_error *err)
{
    decoder->layout = layout;
    decoder->is_projected = is_projected;
    decoder->records = reader_of(batch->records);
    decoder->row = 0;
    decoder->json.size_max = decoder->size_max;
    if (decoder->json.text.failed)
        buffer_free(&decoder->json.text);
    if (is_projected && layout->projected == NULL)
        return error_set(err, HR_DAMAGED, "a projected batch has a schema without the columns");
    if (decoder->format == FLUSS_ARROW)
        return begin_arrow(decoder, batch, err);
    struct reader r = decoder->records;
    for (uint32_t i = 0; i < batch->row_count && !r.failed; i++)
        reader_require(&r, reader_sized32(&r).size > 0);
    if (!reader_finish(&r))
        return error_set(err, HR_DAMAGED, "a batch does not hold its %u rows", batch->row_count);
    return HR_OK;
}

static enum fluss_change next_of_arrow(struct fluss_decoder *decoder)
{
    const struct fluss_layout *layout = decoder->layout;
    size_t row = decoder->row++;
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct member *member = &layout->members[i];
        row_json_put(&decoder->json, member->key);
        if (member->column < 0) {
            row_json_literal(&decoder->json, "null");
            continue;
        }
        size_t array = decoder->is_projected ? layout->projected[member->projected].array
                                             : layout->whole[member->column].array;
        arrow_put_value(&decoder->arrow, array, row, &decoder->json);
    }
    return decoder->changes.size > 0 ? (enum fluss_change)decoder->changes.data[row] : FLUSS_APPEND;
}

static enum hr_status next_of_rows(struct fluss_decoder *decoder, enum fluss_change *change,
                                   struct hr_error *err)
{
    const struct fluss_layout *layout = decoder->layout;
    struct reader record = reader_of(reader_sized32(&decoder->records));
    uint8_t code = reader_u8(&record);
    if (code > FLUSS_DELETE)
        return unknown_change(code, err);
    *change = (enum fluss_change)code;
    if (!rows_split(decoder->format, layout->schema, reader_rest(&record), layout->cells))
        return error_set(err, HR_DAMAGED, "a row is shorter than its columns");
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct member *member = &layout->members[i];
        row_json_put(&decoder->json, member->key);
        if (member->column < 0) {
            row_json_literal(&decoder->json, "null");
            continue;
        }
        const struct fluss_field *field = &layout->schema->children[member->column];
        if (!rows_put_value(decoder->format, field, &layout->cells[member->column], &decoder->json))
            return error_set(err, HR_DAMAGED, "the value of column \"%s\" is damaged", field->name);
    }
    return HR_OK;
}

enum hr_status fluss_decoder_next(struct fluss_decoder *decoder, enum fluss_change *change,
                                  struct hr_error *err)
{
    decoder->json.text.size = 0;
    decoder->json.has_overflowed = false;
    decoder->json.key_depth = 0;
    row_json_literal(&decoder->json, "{");
    if (decoder->format != FLUSS_ARROW)
        return next_of_rows(decoder, change, err);
    *change = next_of_arrow(decoder);
    return HR_OK;
}

enum hr_status fluss_decoder_finish(struct fluss_decoder *decoder, struct bytes *out,
                                    struct hr_error *err)
{
    row_json_close(&decoder->json, '}');
    if (decoder->json.text.failed)
        return error_no_memory(err);
    if (row_json_is_full(&decoder->json))
        return error_set(err, HR_TOO_LARGE,
                         "a row's JSON takes more than the %zu bytes of max_batch_size",
                         decoder->size_max);
    *out = buffer_bytes(&decoder->json.text);
    return HR_OK;
}

void fluss_decoder_free(struct fluss_decoder *decoder)
{
    buffer_free(&decoder->json.text);
    arrow_free(&decoder->arrow);
}
