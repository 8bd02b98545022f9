#include "log/sources.h"

#include <stdlib.h>

struct stored_position {
    uint64_t offset; /* of its batch */
    struct buffer bytes;
    bool is_doubted;
};

struct source_entry {
    struct map_entry entry;
    struct stored_position last, earlier;
    struct buffer coming;    /* the position of the batch that was last admitted */
    struct writer_id writer; /* of the claim, or else of the last position */
    struct source_turn due;  /* its ticket is 0 without a claim */
    uint8_t name_size;
    uint8_t name[];
};

static struct source_entry *source_of(struct map_entry *entry)
{
    return entry != NULL ? CONTAINER_OF(entry, struct source_entry, entry) : NULL;
}

static struct source_entry *find(const struct sources *sources, struct bytes name)
{
    return source_of(map_find(&sources->by_name, name));
}

/* NULL if out of memory. */
static struct source_entry *find_or_add(struct sources *sources, struct bytes name)
{
    struct source_entry *source = find(sources, name);
    if (source != NULL)
        return source;
    source = calloc(1, sizeof *source + name.size);
    if (source == NULL)
        return NULL;
    source->last.is_doubted = source->earlier.is_doubted = sources->is_doubted;
    source->name_size = (uint8_t)name.size;
    memcpy(source->name, name.data, name.size);
    if (map_add(&sources->by_name, &source->entry, (struct bytes){source->name, name.size}))
        return source;
    free(source);
    return NULL;
}

static void forget(struct sources *sources, struct source_entry *source)
{
    map_remove(&sources->by_name, &source->entry);
    buffer_free(&source->last.bytes);
    buffer_free(&source->earlier.bytes);
    buffer_free(&source->coming);
    free(source);
}

static bool says_something(const struct stored_position *position)
{
    return position->bytes.size > 0 || position->is_doubted;
}

/* One that has only claimed can be told to claim again. */
static bool make_room(struct sources *sources)
{
    if (map_count(&sources->by_name) < SOURCES_MAX)
        return true;
    MAP_EACH (entry, &sources->by_name) {
        if (!says_something(&source_of(entry)->last)) {
            forget(sources, source_of(entry));
            return true;
        }
    }
    return false;
}

enum hr_status sources_claim(struct sources *sources, const struct source_claim *claim,
                             struct hr_error *err)
{
    struct source_entry *source = find(sources, claim->source);
    if (source != NULL ? source->last.is_doubted : sources->is_doubted)
        return error_set(err, HR_DAMAGED,
                         "the source's position may have been lost with damaged data; purge the"
                         " topic or use another, to begin again");
    if (claim->ticket != 0) {
        if (source != NULL && source->writer.peer == claim->writer.peer &&
            source->writer.epoch > claim->writer.epoch)
            return error_set(err, HR_FENCED, "an instance that started later has taken over");
        if (source == NULL && !make_room(sources))
            return error_set(err, HR_TOO_MANY_OFFSETS, "a partition has %d sources at most",
                             SOURCES_MAX);
        source = find_or_add(sources, claim->source);
        if (source == NULL)
            return error_no_memory(err);
        source->writer = claim->writer;
        source->due = (struct source_turn){.ticket = claim->ticket};
    }
    if (source != NULL)
        buffer_put(claim->position, source->last.bytes.data, source->last.bytes.size);
    return HR_OK;
}

enum hr_status sources_admit(struct sources *sources, const struct envelope *batch,
                             struct source_turn turn, struct hr_error *err)
{
    struct checkpoint checkpoint;
    struct source_entry *source =
        checkpoint_find(batch, &checkpoint) ? find(sources, checkpoint.source) : NULL;
    if (source == NULL || turn.ticket == 0 || turn.ticket != source->due.ticket)
        return error_set(err, HR_OUT_OF_SEQUENCE, "the claim on the source has ended");
    if (turn.sequence != source->due.sequence)
        return error_set(err, HR_OUT_OF_SEQUENCE, "this is not the source's next append");
    if (!buffer_assign(&source->coming, checkpoint.position))
        return error_no_memory(err);
    checkpoint_stamp(batch, source->writer);
    return HR_OK;
}

/* False if out of memory, which it cannot be for what was admitted. */
static bool assign(struct source_entry *source, uint64_t offset, struct bytes position)
{
    bool is_copied = bytes_equal(buffer_bytes(&source->coming), position) ||
                     buffer_assign(&source->coming, position);
    buffer_move(&source->last.bytes, &source->coming);
    source->last.offset = offset;
    source->last.is_doubted = !is_copied;
    return is_copied;
}

bool sources_note(struct sources *sources, const struct envelope *batch, uint64_t boundary)
{
    struct checkpoint checkpoint;
    if (!checkpoint_find(batch, &checkpoint))
        return true;
    struct source_entry *source = find_or_add(sources, checkpoint.source);
    if (source == NULL) {
        sources->is_doubted = true;
        return false;
    }
    if (source->last.offset < boundary) {
        struct stored_position spare = source->earlier;
        source->earlier = source->last;
        source->last = spare;
    }
    source->writer = checkpoint.writer;
    source->due.sequence++;
    return assign(source, batch->base_offset, checkpoint.position);
}

void sources_doubt(struct sources *sources)
{
    sources->is_doubted = true;
    MAP_EACH (entry, &sources->by_name)
        source_of(entry)->last.is_doubted = true;
}

void sources_forget_from(struct sources *sources, uint64_t offset)
{
    MAP_EACH (entry, &sources->by_name) {
        struct source_entry *source = source_of(entry);
        source->due.ticket = 0;
        if (source->last.bytes.size > 0 && source->last.offset >= offset)
            source->last.is_doubted = true;
    }
}

void sources_encode(const struct sources *sources, uint64_t end, struct buffer *out)
{
    size_t start = out->size;
    buffer_put_u8(out, sources->is_doubted);
    MAP_EACH (entry, &sources->by_name) {
        const struct source_entry *source = source_of(entry);
        const struct stored_position *position =
            source->last.offset < end ? &source->last : &source->earlier;
        if (!says_something(position))
            continue;
        buffer_put_sized8(out, (struct bytes){source->name, source->name_size});
        buffer_put_u64(out, source->writer.epoch);
        buffer_put_u64(out, source->writer.peer);
        buffer_put_u64(out, position->offset);
        buffer_put_u8(out, position->is_doubted);
        buffer_put_sized32(out, buffer_bytes(&position->bytes));
    }
    if (!sources->is_doubted && out->size == start + 1)
        out->size = start;
}

bool sources_decode(struct sources *sources, struct reader *encoded)
{
    bool is_doubted = reader_has_more(encoded) && reader_flag(encoded);
    while (reader_has_more(encoded)) {
        struct bytes name = reader_sized8(encoded);
        struct writer_id writer = {.epoch = reader_u64(encoded)};
        writer.peer = reader_u64(encoded);
        uint64_t offset = reader_u64(encoded);
        bool was_doubted = reader_flag(encoded);
        struct bytes position = reader_sized32(encoded);
        if (encoded->failed)
            break;
        struct source_entry *source = find_or_add(sources, name);
        if (source == NULL || !assign(source, offset, position))
            return false;
        source->writer = writer;
        source->last.is_doubted = was_doubted;
    }
    sources->is_doubted = is_doubted || encoded->failed;
    return true;
}

void sources_free(struct sources *sources)
{
    for (struct map_entry *entry; (entry = map_first(&sources->by_name)) != NULL;)
        forget(sources, source_of(entry));
    sources->is_doubted = false;
}
