/* The queries, bodies and replies of the routes. */
#pragma once

#include "json/shape.h"

/* The words of each are in the order of its enum. */
extern const struct shape http_compression, http_partitioning_kind, http_poll_kind, http_seat_kind;

extern const struct shape http_any_object, http_health_report, http_stats, http_cluster,
    http_option_spec, http_options_query, http_metrics_query, http_client, http_client_details;

extern const struct shape http_login_input, http_identity, http_token, http_token_info,
    http_new_token;

extern const struct shape http_user, http_user_details, http_new_user, http_user_update,
    http_permissions_update, http_password_update;

extern const struct shape http_stream, http_stream_details, http_stream_input, http_stream_update,
    http_topic, http_topic_details, http_new_topic, http_topic_update, http_partitions_count,
    http_segments_count, http_group, http_group_details, http_new_group, http_lags_query,
    http_group_lag;

extern const struct shape http_send_query, http_send_input, http_confirmations, http_poll_query,
    http_deferred_query, http_context, http_polled, http_offset_query, http_offset_input,
    http_partition_query, http_offset;

extern const struct shape http_barrier_group, http_barrier_input, http_cut, http_cut_status,
    http_consumer_kind, http_cuts_query, http_locate_query, http_located_cut;

#define HTTP_WAIT_PARAMETER       \
    OPTIONAL("wait", &shape_text, \
             "How long to wait if there is nothing to read, such as 500ms or 30s; 5m at most.")
