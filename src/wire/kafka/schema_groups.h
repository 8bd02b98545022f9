/* The messages of classic consumer groups and their offsets. See schema.h. */
// clang-format off

/* JoinGroup */

MESSAGE(named_bytes)
    FIELD(STRING, name, ALL)
    FIELD(BYTES, bytes, ALL)
END(named_bytes)

MESSAGE(join_group_request)
    FIELD(STRING, group_id, ALL)
    FIELD(INT32, session_timeout_ms, ALL)
    FIELD_OR(INT32, rebalance_timeout_ms, FROM(1), -1)
    FIELD(STRING, member_id, ALL)
    FIELD(NULLABLE_STRING, instance_id, FROM(5))
    FIELD(STRING, protocol_type, ALL)
    ARRAY(named_bytes, protocols, ALL)
    FIELD(NULLABLE_STRING, reason, FROM(8))
END(join_group_request)

MESSAGE(joined_member)
    FIELD(STRING, member_id, ALL)
    FIELD(NULLABLE_STRING, instance_id, FROM(5))
    FIELD(BYTES, metadata, ALL)
END(joined_member)

MESSAGE(join_group_response)
    FIELD(INT32, throttle_ms, FROM(2))
    FIELD(INT16, error, ALL)
    FIELD(INT32, generation, ALL)
    FIELD(NULLABLE_STRING, protocol_type, FROM(7))
    FIELD(NULLABLE_STRING, protocol_name, ALL) /* never null before version 7 */
    FIELD(STRING, leader, ALL)
    FIELD(BOOL, skip_assignment, FROM(9))
    FIELD(STRING, member_id, ALL)
    ARRAY(joined_member, members, ALL)
END(join_group_response)

/* SyncGroup */

MESSAGE(sync_group_request)
    FIELD(STRING, group_id, ALL)
    FIELD(INT32, generation, ALL)
    FIELD(STRING, member_id, ALL)
    FIELD(NULLABLE_STRING, instance_id, FROM(3))
    FIELD(NULLABLE_STRING, protocol_type, FROM(5))
    FIELD(NULLABLE_STRING, protocol_name, FROM(5))
    ARRAY(named_bytes, assignments, ALL)
END(sync_group_request)

MESSAGE(sync_group_response)
    FIELD(INT32, throttle_ms, FROM(1))
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, protocol_type, FROM(5))
    FIELD(NULLABLE_STRING, protocol_name, FROM(5))
    FIELD(BYTES, assignment, ALL)
END(sync_group_response)

/* Heartbeat */

MESSAGE(heartbeat_request)
    FIELD(STRING, group_id, ALL)
    FIELD(INT32, generation, ALL)
    FIELD(STRING, member_id, ALL)
    FIELD(NULLABLE_STRING, instance_id, FROM(3))
END(heartbeat_request)

MESSAGE(heartbeat_response)
    FIELD(INT32, throttle_ms, FROM(1))
    FIELD(INT16, error, ALL)
END(heartbeat_response)

/* LeaveGroup */

MESSAGE(leaver)
    FIELD(STRING, member_id, ALL)
    FIELD(NULLABLE_STRING, instance_id, ALL)
    FIELD(NULLABLE_STRING, reason, FROM(5))
END(leaver)

MESSAGE(leave_group_request)
    FIELD(STRING, group_id, ALL)
    FIELD(STRING, member_id, ONLY(0, 2))
    ARRAY(leaver, members, FROM(3))
END(leave_group_request)

MESSAGE(departure)
    FIELD(STRING, member_id, ALL)
    FIELD(NULLABLE_STRING, instance_id, ALL)
    FIELD(INT16, error, ALL)
END(departure)

MESSAGE(leave_group_response)
    FIELD(INT32, throttle_ms, FROM(1))
    FIELD(INT16, error, ALL)
    ARRAY(departure, members, FROM(3))
END(leave_group_response)

/* DescribeGroups */

MESSAGE(describe_groups_request)
    STRINGS(groups, ALL)
    FIELD(BOOL, include_authorized_operations, FROM(3))
END(describe_groups_request)

MESSAGE(described_member)
    FIELD(STRING, member_id, ALL)
    FIELD(NULLABLE_STRING, instance_id, FROM(4))
    FIELD(STRING, client_id, ALL)
    FIELD(STRING, client_host, ALL)
    FIELD(BYTES, metadata, ALL)
    FIELD(BYTES, assignment, ALL)
END(described_member)

MESSAGE(described_group)
    FIELD(INT16, error, ALL)
    FIELD(STRING, group_id, ALL)
    FIELD(STRING, state, ALL)
    FIELD(STRING, protocol_type, ALL)
    FIELD(STRING, protocol_name, ALL)
    ARRAY(described_member, members, ALL)
    FIELD(INT32, authorized_operations, FROM(3))
END(described_group)

MESSAGE(describe_groups_response)
    FIELD(INT32, throttle_ms, FROM(1))
    ARRAY(described_group, groups, ALL)
END(describe_groups_response)

/* ListGroups */

MESSAGE(list_groups_request)
    STRINGS(states, FROM(4))
    STRINGS(types, FROM(5))
END(list_groups_request)

MESSAGE(listed_group)
    FIELD(STRING, group_id, ALL)
    FIELD(STRING, protocol_type, ALL)
    FIELD(STRING, state, FROM(4))
    FIELD(STRING, type, FROM(5))
END(listed_group)

MESSAGE(list_groups_response)
    FIELD(INT32, throttle_ms, FROM(1))
    FIELD(INT16, error, ALL)
    ARRAY(listed_group, groups, ALL)
END(list_groups_response)

/* DeleteGroups */

MESSAGE(delete_groups_request)
    STRINGS(groups, ALL)
END(delete_groups_request)

MESSAGE(deleted_group)
    FIELD(STRING, group_id, ALL)
    FIELD(INT16, error, ALL)
END(deleted_group)

MESSAGE(delete_groups_response)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(deleted_group, results, ALL)
END(delete_groups_response)

/* OffsetCommit */

MESSAGE(offset_to_commit)
    FIELD(INT32, index, ALL)
    FIELD(INT64, offset, ALL)
    FIELD_OR(INT32, leader_epoch, FROM(6), -1)
    FIELD(NULLABLE_STRING, metadata, ALL)
END(offset_to_commit)
TOPIC_OF(offset_to_commit)

MESSAGE(offset_commit_request)
    FIELD(STRING, group_id, ALL)
    FIELD(INT32, generation, ALL)
    FIELD(STRING, member_id, ALL)
    FIELD(NULLABLE_STRING, instance_id, FROM(7))
    FIELD(INT64, retention_ms, ONLY(2, 4))
    ARRAY(offset_to_commit_topic, topics, ALL)
END(offset_commit_request)

MESSAGE(partition_result)
    FIELD(INT32, index, ALL)
    FIELD(INT16, error, ALL)
END(partition_result)
TOPIC_OF(partition_result)

MESSAGE(offset_commit_response)
    FIELD(INT32, throttle_ms, FROM(3))
    ARRAY(partition_result_topic, topics, ALL)
END(offset_commit_response)

/* OffsetDelete */

MESSAGE(offset_delete_request)
    FIELD(STRING, group_id, ALL)
    ARRAY(topic_indexes, topics, ALL)
END(offset_delete_request)

MESSAGE(offset_delete_response)
    FIELD(INT16, error, ALL)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(partition_result_topic, topics, ALL)
END(offset_delete_response)

/* OffsetFetch */

MESSAGE(group_query)
    FIELD(STRING, group_id, ALL)
    NULLABLE_ARRAY(topic_indexes, topics, ALL)
END(group_query)

MESSAGE(offset_fetch_request)
    FIELD(STRING, group_id, ONLY(0, 7))
    NULLABLE_ARRAY(topic_indexes, topics, ONLY(0, 7))
    ARRAY(group_query, groups, FROM(8))
    FIELD(BOOL, require_stable, FROM(7))
END(offset_fetch_request)

MESSAGE(committed)
    FIELD(INT32, index, ALL)
    FIELD(INT64, offset, ALL)
    FIELD(INT32, leader_epoch, FROM(5))
    FIELD(STRING, metadata, ALL)
    FIELD(INT16, error, ALL)
END(committed)
TOPIC_OF(committed)

MESSAGE(group_offsets)
    FIELD(STRING, group_id, ALL)
    ARRAY(committed_topic, topics, ALL)
    FIELD(INT16, error, ALL)
END(group_offsets)

MESSAGE(offset_fetch_response)
    FIELD(INT32, throttle_ms, FROM(3))
    ARRAY(committed_topic, topics, ONLY(0, 7))
    FIELD(INT16, error, ONLY(2, 7))
    ARRAY(group_offsets, groups, FROM(8))
END(offset_fetch_response)
