/* The messages that write and read records. See schema.h. */
// clang-format off

/* Produce */

MESSAGE(produce_partition)
    FIELD(INT32, index, ALL)
    FIELD(NULLABLE_BYTES, records, ALL)
END(produce_partition)
TOPIC_OF(produce_partition)

MESSAGE(produce_request)
    FIELD(NULLABLE_STRING, transactional_id, FROM(3))
    FIELD(INT16, acks, ALL)
    FIELD(INT32, timeout_ms, ALL)
    ARRAY(produce_partition_topic, topics, ALL)
END(produce_request)

MESSAGE(record_error)
    FIELD(INT32, batch_index, ALL)
    FIELD(NULLABLE_STRING, message, ALL)
END(record_error)

MESSAGE(produced)
    FIELD(INT32, index, ALL)
    FIELD(INT16, error, ALL)
    FIELD(INT64, base_offset, ALL)
    FIELD(INT64, log_append_time_ms, FROM(2))
    FIELD(INT64, log_start_offset, FROM(5))
    ARRAY(record_error, record_errors, FROM(8))
    FIELD(NULLABLE_STRING, message, FROM(8))
END(produced)
TOPIC_OF(produced)

MESSAGE(produce_response)
    ARRAY(produced_topic, topics, ALL)
    FIELD(INT32, throttle_ms, FROM(1))
END(produce_response)

/* InitProducerId */

MESSAGE(init_producer_id_request)
    FIELD(NULLABLE_STRING, transactional_id, ALL)
    FIELD(INT32, transaction_timeout_ms, ALL)
    FIELD_OR(INT64, producer_id, FROM(3), -1)
    FIELD_OR(INT16, producer_epoch, FROM(3), -1)
END(init_producer_id_request)

MESSAGE(init_producer_id_response)
    FIELD(INT32, throttle_ms, ALL)
    FIELD(INT16, error, ALL)
    FIELD(INT64, producer_id, ALL)
    FIELD(INT16, producer_epoch, ALL)
END(init_producer_id_response)

/* Fetch */

MESSAGE(fetch_partition)
    FIELD(INT32, index, ALL)
    FIELD_OR(INT32, current_leader_epoch, FROM(9), -1)
    FIELD(INT64, offset, ALL)
    FIELD_OR(INT32, last_fetched_epoch, FROM(12), -1)
    FIELD_OR(INT64, log_start_offset, FROM(5), -1)
    FIELD(INT32, max_bytes, ALL)
END(fetch_partition)
TOPIC_OF(fetch_partition)

MESSAGE(topic_indexes)
    FIELD(STRING, name, ALL)
    INT32S(partitions, ALL)
END(topic_indexes)

MESSAGE(fetch_request)
    FIELD(INT32, replica_id, ALL)
    FIELD(INT32, max_wait_ms, ALL)
    FIELD(INT32, min_bytes, ALL)
    FIELD(INT32, max_bytes, ALL)
    FIELD(INT8, isolation_level, ALL)
    FIELD(INT32, session_id, FROM(7))
    FIELD_OR(INT32, session_epoch, FROM(7), -1)
    ARRAY(fetch_partition_topic, topics, ALL)
    ARRAY(topic_indexes, forgotten_topics, FROM(7))
    FIELD(STRING, rack_id, FROM(11))
END(fetch_request)

MESSAGE(aborted_transaction)
    FIELD(INT64, producer_id, ALL)
    FIELD(INT64, first_offset, ALL)
END(aborted_transaction)

MESSAGE(fetched)
    FIELD(INT32, index, ALL)
    FIELD(INT16, error, ALL)
    FIELD(INT64, high_watermark, ALL)
    FIELD(INT64, last_stable_offset, ALL)
    FIELD(INT64, log_start_offset, FROM(5))
    ARRAY(aborted_transaction, aborted_transactions, ALL)
    FIELD(INT32, preferred_read_replica, FROM(11))
    FIELD(RECORDS, records, ALL)
END(fetched)
TOPIC_OF(fetched)

MESSAGE(fetch_response)
    FIELD(INT32, throttle_ms, ALL)
    FIELD(INT16, error, FROM(7))
    FIELD(INT32, session_id, FROM(7))
    ARRAY(fetched_topic, topics, ALL)
END(fetch_response)

/* ListOffsets */

MESSAGE(offset_query)
    FIELD(INT32, index, ALL)
    FIELD_OR(INT32, current_leader_epoch, FROM(4), -1)
    FIELD(INT64, timestamp, ALL)
END(offset_query)
TOPIC_OF(offset_query)

MESSAGE(list_offsets_request)
    FIELD(INT32, replica_id, ALL)
    FIELD(INT8, isolation_level, FROM(2))
    ARRAY(offset_query_topic, topics, ALL)
END(list_offsets_request)

MESSAGE(listed_offset)
    FIELD(INT32, index, ALL)
    FIELD(INT16, error, ALL)
    FIELD(INT64, timestamp, ALL)
    FIELD(INT64, offset, ALL)
    FIELD(INT32, leader_epoch, FROM(4))
END(listed_offset)
TOPIC_OF(listed_offset)

MESSAGE(list_offsets_response)
    FIELD(INT32, throttle_ms, FROM(2))
    ARRAY(listed_offset_topic, topics, ALL)
END(list_offsets_response)

/* OffsetForLeaderEpoch */

MESSAGE(epoch_query)
    FIELD(INT32, index, ALL)
    FIELD(INT32, current_leader_epoch, ALL)
    FIELD(INT32, leader_epoch, ALL)
END(epoch_query)
TOPIC_OF(epoch_query)

MESSAGE(offset_for_leader_epoch_request)
    FIELD(INT32, replica_id, FROM(3))
    ARRAY(epoch_query_topic, topics, ALL)
END(offset_for_leader_epoch_request)

MESSAGE(epoch_end)
    FIELD(INT16, error, ALL)
    FIELD(INT32, index, ALL)
    FIELD(INT32, leader_epoch, ALL)
    FIELD(INT64, end_offset, ALL)
END(epoch_end)
TOPIC_OF(epoch_end)

MESSAGE(offset_for_leader_epoch_response)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(epoch_end_topic, topics, ALL)
END(offset_for_leader_epoch_response)

/* DeleteRecords */

MESSAGE(new_start)
    FIELD(INT32, index, ALL)
    FIELD(INT64, offset, ALL)
END(new_start)
TOPIC_OF(new_start)

MESSAGE(delete_records_request)
    ARRAY(new_start_topic, topics, ALL)
    FIELD(INT32, timeout_ms, ALL)
END(delete_records_request)

MESSAGE(moved_start)
    FIELD(INT32, index, ALL)
    FIELD(INT64, low_watermark, ALL)
    FIELD(INT16, error, ALL)
END(moved_start)
TOPIC_OF(moved_start)

MESSAGE(delete_records_response)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(moved_start_topic, topics, ALL)
END(delete_records_response)
