#include "catalog/rows.h"

void txn_free(struct txn *txn)
{
    buffer_free(&txn->rows);
    buffer_free(&txn->notes);
    buffer_free(&txn->handovers);
    buffer_free(&txn->about.storage);
}

static size_t begin_row(struct txn *txn, struct row_key key)
{
    buffer_put_u8(&txn->rows, (uint8_t)key.kind);
    for (size_t i = 0; i < ARRAY_LENGTH(key.parts); i++)
        buffer_put_u64(&txn->rows, key.parts[i]);
    return buffer_begin_sized32(&txn->rows);
}

bool txn_next_row(struct reader *rows, struct row *out)
{
    if (!reader_has_more(rows))
        return false;
    out->key.kind = reader_u8(rows);
    for (size_t i = 0; i < ARRAY_LENGTH(out->key.parts); i++)
        out->key.parts[i] = reader_u64(rows);
    out->body = reader_sized32(rows);
    return !rows->failed;
}

void txn_put_row(struct txn *txn, struct row_key key, struct bytes body)
{
    size_t row = begin_row(txn, key);
    buffer_put(&txn->rows, body.data, body.size);
    buffer_end_sized32(&txn->rows, row);
}

void txn_remove(struct txn *txn, struct row_key key)
{
    begin_row(txn, key);
}

void txn_put_head(struct txn *txn)
{
    struct buffer *out = &txn->rows;
    size_t row = begin_row(txn, (struct row_key){ROW_HEAD, {0}});
    buffer_put_u128(out, txn->head.cluster_id);
    buffer_put_u64(out, txn->head.cluster_salt);
    buffer_put_u64(out, txn->head.op);
    buffer_put_u64(out, txn->head.op_time_us);
    buffer_put_u64(out, txn->head.next_log_id);
    buffer_put_u32(out, txn->head.leader_epoch);
    buffer_put_u32(out, txn->head.next_kafka_group_id);
    buffer_put_u128(out, txn->head.change_log_id);
    for (size_t id = 0; id < RING_COUNT; id++) {
        const struct change_floor *floor = &txn->head.change_floors[id];
        buffer_put_u64(out, floor->position.op);
        buffer_put_u32(out, floor->position.ordinal);
        buffer_put_u64(out, floor->timestamp);
    }
    buffer_end_sized32(out, row);
}

static void put_verifier(struct buffer *out, const struct scram_verifier *verifier)
{
    buffer_put_u32(out, verifier->iterations);
    buffer_put(out, verifier->salt, sizeof verifier->salt);
    for (enum scram_hash hash = 0; hash < SCRAM_HASH_COUNT; hash++) {
        buffer_put(out, verifier->keys[hash].stored, scram_key_size(hash));
        buffer_put(out, verifier->keys[hash].server, scram_key_size(hash));
    }
}

void txn_put_user(struct txn *txn, const struct user *user)
{
    struct buffer *out = &txn->rows;
    size_t row = begin_row(txn, (struct row_key){ROW_USER, {user->item.id}});
    buffer_put_sized8(out, user->item.name);
    buffer_put_u64(out, user->created_op);
    buffer_put_u64(out, user->created_us);
    buffer_put_u8(out, (uint8_t)user->status);
    buffer_put_sized8(out, bytes_of_text(user->password.text));
    size_t permissions = buffer_begin_sized32(out);
    if (user->has_permissions)
        permissions_encode(&user->permissions, out);
    buffer_end_sized32(out, permissions);
    size_t verifier = buffer_begin_sized32(out);
    if (user->password.verifier.iterations != 0)
        put_verifier(out, &user->password.verifier);
    buffer_end_sized32(out, verifier);
    buffer_end_sized32(out, row);
}

void txn_put_token(struct txn *txn, const struct token *token)
{
    struct buffer *out = &txn->rows;
    size_t row =
        begin_row(txn, (struct row_key){ROW_TOKEN, {token->user->item.id, token->created_op}});
    buffer_put_sized8(out, token->name);
    buffer_put_u64(out, token->expires_us);
    buffer_put(out, token->hash, sizeof token->hash);
    buffer_end_sized32(out, row);
}

void txn_put_session(struct txn *txn, const struct session *session)
{
    struct buffer *out = &txn->rows;
    size_t row = begin_row(txn, (struct row_key){ROW_SESSION, {session->id, session->token_op}});
    buffer_put_u32(out, session->user->item.id);
    buffer_put_u128(out, session->client_id);
    if (session->has_secret) {
        buffer_put(out, session->secret_hash, sizeof session->secret_hash);
        buffer_put_u64(out, session->last_change.number);
        buffer_put_u64(out, session->last_change.op);
        buffer_put_u8(out, session->last_change.kind);
    }
    buffer_end_sized32(out, row);
}

void txn_put_stream(struct txn *txn, const struct stream *stream)
{
    struct buffer *out = &txn->rows;
    size_t row = begin_row(txn, (struct row_key){ROW_STREAM, {stream->item.id}});
    buffer_put_sized8(out, stream->item.name);
    buffer_put_u64(out, stream->created_op);
    buffer_put_u64(out, stream->created_us);
    buffer_put_sized32(out, key_wraps_bytes(&stream->wraps));
    buffer_end_sized32(out, row);
}

void txn_put_topic(struct txn *txn, const struct topic *topic)
{
    struct buffer *out = &txn->rows;
    size_t row =
        begin_row(txn, (struct row_key){ROW_TOPIC, {topic->stream->item.id, topic->item.id}});
    buffer_put_sized8(out, topic->item.name);
    buffer_put_u64(out, topic->created_op);
    buffer_put_u64(out, topic->created_us);
    buffer_put_u32(out, topic->next_group_id);
    size_t options = buffer_begin_sized32(out);
    topic_options_encode(&topic->options, OPTIONS_SET, out);
    buffer_end_sized32(out, options);
    buffer_put_sized8(out, topic->options.kafka_name);
    buffer_end_sized32(out, row);
}

void txn_put_partition(struct txn *txn, const struct topic *topic, uint32_t id, uint64_t created_us)
{
    txn_put_partition_entry(
        txn, topic, id,
        &(struct partition_entry){.log_id = txn->head.next_log_id++, .created_us = created_us});
}

void txn_put_partition_entry(struct txn *txn, const struct topic *topic, uint32_t id,
                             const struct partition_entry *partition)
{
    struct buffer *out = &txn->rows;
    size_t row = begin_row(
        txn, (struct row_key){ROW_PARTITION, {topic->stream->item.id, topic->item.id, id}});
    buffer_put_u64(out, partition->log_id);
    buffer_put_u64(out, partition->created_us);
    buffer_end_sized32(out, row);
}

void txn_put_group(struct txn *txn, const struct group *group)
{
    struct buffer *out = &txn->rows;
    const struct topic *topic = group->topic;
    size_t row = begin_row(
        txn, (struct row_key){ROW_GROUP, {topic->stream->item.id, topic->item.id, group->item.id}});
    buffer_put_sized8(out, group->item.name);
    buffer_put_u64(out, group->created_op);
    buffer_put_u64(out, group->generation);
    buffer_put_u32(out, group->member_count);
    for (uint32_t i = 0; i < group->member_count; i++) {
        buffer_put_u32(out, group->members[i].id);
        buffer_put_u64(out, group->members[i].session);
    }
    buffer_put_u32(out, group->share_count);
    for (uint32_t i = 0; i < group->share_count; i++) {
        buffer_put_u32(out, group->shares[i].owner);
        buffer_put_u32(out, group->shares[i].heir);
    }
    for (uint32_t i = 0; i < group->share_count; i++)
        buffer_put_u64(out, group->shares[i].owned_since_op);
    buffer_end_sized32(out, row);
}

void txn_put_kafka_group(struct txn *txn, uint32_t id, struct bytes name, struct bytes snapshot)
{
    size_t row = begin_row(txn, (struct row_key){ROW_KAFKA_GROUP, {id}});
    buffer_put_sized8(&txn->rows, name);
    buffer_put_sized32(&txn->rows, snapshot);
    buffer_end_sized32(&txn->rows, row);
}

void txn_put_barrier(struct txn *txn, const struct barrier_entry *barrier)
{
    struct buffer *out = &txn->rows;
    size_t row = begin_row(txn, (struct row_key){ROW_BARRIER, {barrier->item.id}});
    buffer_put_sized8(out, barrier->item.name);
    buffer_put_u64(out, (uint64_t)barrier->epoch_floor);
    buffer_put_u64(out, barrier->interval_us);
    buffer_put_u32(out, barrier->retained_cuts);
    buffer_put_u8(out, barrier->pins);
    buffer_put_u32(out, barrier->member_count);
    for (uint32_t i = 0; i < barrier->member_count; i++) {
        const struct barrier_member *member = &barrier->members[i];
        buffer_put_u32(out, member->identity.stream_id);
        buffer_put_u32(out, member->identity.topic_id);
        buffer_put_u64(out, member->identity.created_op);
        buffer_put_sized8(out, member->kafka_name);
    }
    buffer_end_sized32(out, row);
}
