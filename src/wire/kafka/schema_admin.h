/* The messages that change topics, and those about configs. See schema.h. */
// clang-format off

MESSAGE(config_value)
    FIELD(STRING, name, ALL)
    FIELD(NULLABLE_STRING, value, ALL)
END(config_value)

/* CreateTopics */

MESSAGE(placed_partition)
    FIELD(INT32, index, ALL)
    INT32S(brokers, ALL)
END(placed_partition)

MESSAGE(new_topic)
    FIELD(STRING, name, ALL)
    FIELD(INT32, partition_count, ALL)
    FIELD(INT16, replication_factor, ALL)
    ARRAY(placed_partition, assignments, ALL)
    ARRAY(config_value, configs, ALL)
END(new_topic)

MESSAGE(create_topics_request)
    ARRAY(new_topic, topics, ALL)
    FIELD(INT32, timeout_ms, ALL)
    FIELD(BOOL, validate_only, ALL)
END(create_topics_request)

MESSAGE(created_config)
    FIELD(STRING, name, ALL)
    FIELD(NULLABLE_STRING, value, ALL)
    FIELD(BOOL, is_read_only, ALL)
    FIELD(INT8, source, ALL)
    FIELD(BOOL, is_sensitive, ALL)
END(created_config)

MESSAGE(created_topic)
    FIELD(STRING, name, ALL)
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, message, ALL)
    FIELD(INT32, partition_count, FROM(5))
    FIELD(INT16, replication_factor, FROM(5))
    ARRAY(created_config, configs, FROM(5))
END(created_topic)

MESSAGE(create_topics_response)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(created_topic, topics, ALL)
END(create_topics_response)

/* DeleteTopics */

MESSAGE(delete_topics_request)
    STRINGS(names, ALL)
    FIELD(INT32, timeout_ms, ALL)
END(delete_topics_request)

MESSAGE(deleted_topic)
    FIELD(STRING, name, ALL)
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, message, FROM(5))
END(deleted_topic)

MESSAGE(delete_topics_response)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(deleted_topic, topics, ALL)
END(delete_topics_response)

/* CreatePartitions */

MESSAGE(placement)
    INT32S(brokers, ALL)
END(placement)

MESSAGE(growing_topic)
    FIELD(STRING, name, ALL)
    FIELD(INT32, partition_count, ALL)
    NULLABLE_ARRAY(placement, assignments, ALL)
END(growing_topic)

MESSAGE(create_partitions_request)
    ARRAY(growing_topic, topics, ALL)
    FIELD(INT32, timeout_ms, ALL)
    FIELD(BOOL, validate_only, ALL)
END(create_partitions_request)

MESSAGE(grown_topic)
    FIELD(STRING, name, ALL)
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, message, ALL)
END(grown_topic)

MESSAGE(create_partitions_response)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(grown_topic, topics, ALL)
END(create_partitions_response)

/* DescribeConfigs */

MESSAGE(config_query)
    FIELD(INT8, type, ALL)
    FIELD(STRING, name, ALL)
    NULLABLE_STRINGS(keys, ALL)
END(config_query)

MESSAGE(describe_configs_request)
    ARRAY(config_query, resources, ALL)
    FIELD(BOOL, include_synonyms, ALL)
    FIELD(BOOL, include_documentation, FROM(3))
END(describe_configs_request)

MESSAGE(config_synonym)
    FIELD(STRING, name, ALL)
    FIELD(NULLABLE_STRING, value, ALL)
    FIELD(INT8, source, ALL)
END(config_synonym)

MESSAGE(described_config)
    FIELD(STRING, name, ALL)
    FIELD(NULLABLE_STRING, value, ALL)
    FIELD(BOOL, is_read_only, ALL)
    FIELD(INT8, source, ALL)
    FIELD(BOOL, is_sensitive, ALL)
    ARRAY(config_synonym, synonyms, ALL)
    FIELD(INT8, type, FROM(3))
    FIELD(NULLABLE_STRING, documentation, FROM(3))
END(described_config)

MESSAGE(described_resource)
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, message, ALL)
    FIELD(INT8, type, ALL)
    FIELD(STRING, name, ALL)
    ARRAY(described_config, configs, ALL)
END(described_resource)

MESSAGE(describe_configs_response)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(described_resource, resources, ALL)
END(describe_configs_response)

/* AlterConfigs and IncrementalAlterConfigs, which have the same response */

MESSAGE(replacement)
    FIELD(INT8, type, ALL)
    FIELD(STRING, name, ALL)
    ARRAY(config_value, configs, ALL)
END(replacement)

MESSAGE(alter_configs_request)
    ARRAY(replacement, resources, ALL)
    FIELD(BOOL, validate_only, ALL)
END(alter_configs_request)

MESSAGE(config_edit)
    FIELD(STRING, name, ALL)
    FIELD(INT8, operation, ALL)
    FIELD(NULLABLE_STRING, value, ALL)
END(config_edit)

MESSAGE(revision)
    FIELD(INT8, type, ALL)
    FIELD(STRING, name, ALL)
    ARRAY(config_edit, configs, ALL)
END(revision)

MESSAGE(incremental_alter_configs_request)
    ARRAY(revision, resources, ALL)
    FIELD(BOOL, validate_only, ALL)
END(incremental_alter_configs_request)

MESSAGE(altered_resource)
    FIELD(INT16, error, ALL)
    FIELD(NULLABLE_STRING, message, ALL)
    FIELD(INT8, type, ALL)
    FIELD(STRING, name, ALL)
END(altered_resource)

MESSAGE(alter_configs_response)
    FIELD(INT32, throttle_ms, ALL)
    ARRAY(altered_resource, resources, ALL)
END(alter_configs_response)
