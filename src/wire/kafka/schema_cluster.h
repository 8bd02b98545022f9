/* The messages about the server and its topics. See schema.h. */
// clang-format off

/* ApiVersions */

MESSAGE(api_versions_request)
    FIELD(STRING, software_name, FROM(3))
    FIELD(STRING, software_version, FROM(3))
END(api_versions_request)

MESSAGE(api_range)
    FIELD(INT16, key, ALL)
    FIELD(INT16, min_version, ALL)
    FIELD(INT16, max_version, ALL)
END(api_range)

MESSAGE(api_versions_response)
    FIELD(INT16, error, ALL)
    ARRAY(api_range, apis, ALL)
    FIELD(INT32, throttle_ms, FROM(1))
END(api_versions_response)

/* Metadata */

MESSAGE(topic_name)
    FIELD(STRING, name, ALL)
END(topic_name)

MESSAGE(metadata_request)
    NULLABLE_ARRAY(topic_name, topics, ALL)
    FIELD_OR(BOOL, allow_auto_topic_creation, FROM(4), 1)
    FIELD(BOOL, include_cluster_operations, ONLY(8, 10))
    FIELD(BOOL, include_topic_operations, FROM(8))
END(metadata_request)

MESSAGE(metadata_broker)
    FIELD(INT32, node_id, ALL)
    FIELD(STRING, host, ALL)
    FIELD(INT32, port, ALL)
    FIELD(NULLABLE_STRING, rack, FROM(1))
END(metadata_broker)

MESSAGE(metadata_partition)
    FIELD(INT16, error, ALL)
    FIELD(INT32, index, ALL)
    FIELD(INT32, leader_id, ALL)
    FIELD(INT32, leader_epoch, FROM(7))
    INT32S(replicas, ALL)
    INT32S(in_sync_replicas, ALL)
    INT32S(offline_replicas, FROM(5))
END(metadata_partition)

MESSAGE(metadata_topic)
    FIELD(INT16, error, ALL)
    FIELD(STRING, name, ALL)
    FIELD(BOOL, is_internal, FROM(1))
    ARRAY(metadata_partition, partitions, ALL)
    FIELD(INT32, authorized_operations, FROM(8))
END(metadata_topic)

MESSAGE(metadata_response)
    FIELD(INT32, throttle_ms, FROM(3))
    ARRAY(metadata_broker, brokers, ALL)
    FIELD(NULLABLE_STRING, cluster_id, FROM(2))
    FIELD(INT32, controller_id, FROM(1))
    ARRAY(metadata_topic, topics, ALL)
    FIELD(INT32, authorized_operations, ONLY(8, 10))
END(metadata_response)

/* DescribeCluster */

MESSAGE(describe_cluster_request)
    FIELD(BOOL, include_authorized_operations, ALL)
    FIELD_OR(INT8, endpoint_type, FROM(1), 1)
    FIELD(BOOL, include_fenced_brokers, FROM(2))
END(describe_cluster_request)

MESSAGE(cluster_broker)
    FIELD(INT32, node_id, ALL)
    FIELD(STRING, host, ALL)
    FIELD(INT32, port, ALL)
    FIELD(NULLABLE_STRING, rack, ALL)
    FIELD(BOOL, is_fenced, FROM(2))
END(cluster_broker)

MESSAGE(describe_cluster_response)
    FIELD(INT32, throttle_ms, ALL)
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, message, ALL)
    FIELD(INT8, endpoint_type, FROM(1))
    FIELD(STRING, cluster_id, ALL)
    FIELD(INT32, controller_id, ALL)
    ARRAY(cluster_broker, brokers, ALL)
    FIELD(INT32, authorized_operations, ALL)
END(describe_cluster_response)

/* FindCoordinator */

MESSAGE(find_coordinator_request)
    FIELD(STRING, key, ONLY(0, 3))
    FIELD(INT8, key_type, FROM(1))
    STRINGS(keys, FROM(4))
END(find_coordinator_request)

MESSAGE(coordinator)
    FIELD(STRING, key, ALL)
    FIELD(INT32, node_id, ALL)
    FIELD(STRING, host, ALL)
    FIELD(INT32, port, ALL)
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, message, ALL)
END(coordinator)

MESSAGE(find_coordinator_response)
    FIELD(INT32, throttle_ms, FROM(1))
    FIELD(INT16, error, ONLY(0, 3))
    FIELD(NULLABLE_STRING, message, ONLY(1, 3))
    FIELD(INT32, node_id, ONLY(0, 3))
    FIELD(STRING, host, ONLY(0, 3))
    FIELD(INT32, port, ONLY(0, 3))
    ARRAY(coordinator, coordinators, FROM(4))
END(find_coordinator_response)
