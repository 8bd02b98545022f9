#include "catalog/notes.h"

#include "base/random.h"

void txn_note(struct txn *txn, enum hr_change_kind kind)
{
    bool is_handover = kind == HR_CHANGE_CONSUMER_GROUP_PARTITION_HANDED_OVER;
    struct buffer *out = is_handover ? &txn->handovers : &txn->notes;
    buffer_put_u8(out, (uint8_t)kind);
    size_t body = buffer_begin_sized32(out);
    change_body_encode(change_group_of_kind((uint8_t)kind), (uint8_t)kind, &txn->about.body, out);
    buffer_end_sized32(out, body);
    txn->rows.failed |= out->failed || txn->about.storage.failed;
}

void txn_note_reason(struct txn *txn, enum hr_change_kind kind, enum hr_change_reason reason)
{
    txn->about.body.reason = reason;
    txn_note(txn, kind);
}

/* Appends the notes to `records`, as those of the transaction's present operation. */
static void number(const struct txn *txn, struct bytes notes, const struct user *actor,
                   struct buffer *records)
{
    struct change record = {.op = txn->head.op,
                            .timestamp = txn->head.op_time_us,
                            .has_actor = actor != NULL,
                            .actor_user_id = actor != NULL ? actor->item.id : 0};
    /* It only has to differ between two histories that have forked. */
    random_fill(&record.checksum, sizeof record.checksum);
    for (struct reader r = reader_of(notes); reader_has_more(&r); record.ordinal++) {
        record.kind = reader_u8(&r);
        record.group = change_group_of_kind(record.kind);
        record.encoded_body = reader_sized32(&r);
        change_put_record(records, &record);
    }
}

/* The next record that belongs in the ring, or nothing. */
static struct bytes next_for(enum change_ring_id id, struct reader *records, struct change *out)
{
    while (reader_has_more(records)) {
        const uint8_t *begin = records->next;
        change_read_envelope(records, out);
        if (change_ring_of(out->group) == id)
            return (struct bytes){begin, (size_t)(records->next - begin)};
    }
    return (struct bytes){0};
}

static struct row_key key_of(enum change_ring_id id, struct change_position position)
{
    return (struct row_key){ROW_CHANGE, {id, position.op, position.ordinal}};
}

static void fill_ring(struct txn *txn, enum change_ring_id id, struct bytes records,
                      uint64_t capacity)
{
    const struct change_ring *ring = &txn->state->changes[id];
    uint64_t count = ring->count;
    uint64_t bytes = ring->body_bytes;
    struct change record;
    for (struct reader r = reader_of(records); next_for(id, &r, &record).size > 0; count++)
        bytes += record.encoded_body.size;

    struct change_floor *floor = &txn->head.change_floors[id];
    for (size_t i = 0; i < ring->count && (count > capacity || bytes > CHANGE_RING_BYTES_MAX);
         i++) {
        const struct change_entry *oldest = change_ring_at(ring, i);
        *floor = (struct change_floor){oldest->position, oldest->timestamp};
        txn_remove(txn, key_of(id, oldest->position));
        count--;
        bytes -= oldest->body_size;
    }
    struct reader r = reader_of(records);
    for (struct bytes encoded; (encoded = next_for(id, &r, &record)).size > 0;) {
        struct change_position position = {record.op, record.ordinal};
        if (count <= capacity && bytes <= CHANGE_RING_BYTES_MAX) {
            txn_put_row(txn, key_of(id, position), encoded);
            continue;
        }
        *floor = (struct change_floor){position, record.timestamp};
        count--;
        bytes -= record.encoded_body.size;
    }
}

void txn_put_notes(struct txn *txn, const uint64_t capacities[RING_COUNT])
{
    struct buffer records = {0};
    if (txn->notes.size > 0)
        number(txn, buffer_bytes(&txn->notes), txn->actor, &records);
    if (txn->handovers.size > 0) {
        txn->head.op += txn->notes.size > 0;
        number(txn, buffer_bytes(&txn->handovers), NULL, &records);
    }
    txn->rows.failed |= records.failed;
    for (enum change_ring_id id = 0; !txn->rows.failed && id < RING_COUNT; id++)
        fill_ring(txn, id, buffer_bytes(&records), capacities[id]);
    buffer_free(&records);
}
