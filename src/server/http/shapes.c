#include "server/http/shapes.h"

#include "json/pairs.h"
#include "json/permissions.h"

#define U32(name) REQUIRED(name, &shape_u32)
#define U64(name) REQUIRED(name, &shape_u64)
#define TEXT(name) REQUIRED(name, &shape_text)
#define FLAG(name) REQUIRED(name, &shape_bool)
#define TIME(name) REQUIRED(name, &timestamp)
#define SIZE(name) REQUIRED(name, &size)

// clang-format off
static const struct shape timestamp =
    {SHAPE_INTEGER, "Timestamp", "Microseconds since the Unix epoch.", .max = UINT64_MAX};
static const struct shape size =
    {SHAPE_TEXT, "Size", .about = "An exact number of bytes, such as \"1024 B\"."};
static const struct shape limit =
    {SHAPE_INTEGER, "Limit", "0 is the default, and 2^64 - 1 is no limit.",
     .max = UINT64_MAX};
static const struct shape option_value = {SHAPE_EITHER, "OptionValue",
    "A number, a flag, or text such as \"7 days\". See /options/{scope}.",
    .members = SHAPE_MEMBERS({.shape = &shape_text}, {.shape = &shape_u64}, {.shape = &shape_bool})};
static const struct shape given_options = {SHAPE_MAP, "GivenOptions", .item = &option_value};

/* Any other member sets the option of its name, unless it is null. */
#define UPDATE(title, ...) {SHAPE_OBJECT, title, .item = &option_value, .members = SHAPE_MEMBERS( \
    __VA_ARGS__, OPTIONAL("reset", ARRAY_OF(&shape_text), "Options that go back to their defaults."), \
    OPTIONAL("options", &given_options, "Iggy 0.9's form; not with reset."))}

const struct shape http_compression = SHAPE_OF_WORDS("none", "gzip");
const struct shape http_partitioning_kind =
    SHAPE_OF_WORDS("balanced", "partition_id", "messages_key");
const struct shape http_poll_kind = SHAPE_OF_WORDS("offset", "timestamp", "first", "last", "next");
const struct shape http_seat_kind = SHAPE_OF_WORDS("consumer", "consumer_group", "external_group");

const struct shape http_context = SHAPE_OF_OBJECT("Context",
    REQUIRED("incarnation", &shape_u64, "Changes when the partition is purged or created again."),
    U64("owner_generation"), U64("metadata_op"));

/* The server */

const struct shape http_any_object = {.kind = SHAPE_MAP};

static const struct shape health = SHAPE_OF_WORDS("ok");
const struct shape http_health_report = SHAPE_OF_OBJECT("Health", REQUIRED("status", &health));

static const struct shape metrics_scope = SHAPE_OF_WORDS("all", "server");
const struct shape http_metrics_query = SHAPE_OF_OBJECT(NULL,
    OPTIONAL("scope", &metrics_scope, "`server` leaves out the series of topics and consumers."));

const struct shape http_stats = SHAPE_OF_OBJECT("Stats",
    U32("process_id"), REQUIRED("cpu_usage", &shape_real), REQUIRED("total_cpu_usage", &shape_real),
    SIZE("memory_usage"), SIZE("total_memory"), SIZE("available_memory"),
    REQUIRED("run_time", &shape_u64, "In microseconds."), TIME("start_time"),
    SIZE("read_bytes"), SIZE("written_bytes"), SIZE("messages_size_bytes"),
    U32("streams_count"), U32("topics_count"), U32("partitions_count"), U32("segments_count"),
    U64("messages_count"), U32("clients_count"), U32("consumer_groups_count"),
    TEXT("hostname"), TEXT("os_name"), TEXT("os_version"), TEXT("kernel_version"),
    TEXT("iggy_server_version"), U32("iggy_server_semver"),
    REQUIRED("cache_metrics", &http_any_object, "Always empty."),
    U32("threads_count"), SIZE("free_disk_space"), SIZE("total_disk_space"),
    U64("open_files_count"), U64("open_files_limit"));

static const struct shape endpoints =
    SHAPE_OF_OBJECT("Endpoints", U32("tcp"), U32("quic"), U32("http"), U32("websocket"));
static const struct shape node = SHAPE_OF_OBJECT("Node",
    U32("replica_id"), TEXT("name"), TEXT("ip"), REQUIRED("endpoints", &endpoints, "Ports; 0 is off."),
    TEXT("role"), TEXT("status"));
const struct shape http_cluster =
    SHAPE_OF_OBJECT("Cluster", TEXT("name"), REQUIRED("nodes", ARRAY_OF(&node)));

const struct shape http_option_spec = SHAPE_OF_OBJECT("OptionSpec",
    TEXT("key"), REQUIRED("kind", &shape_value_kind),
    FLAG("updatable"), FLAG("resettable"), FLAG("secret"), FLAG("read_only"), FLAG("critical"),
    REQUIRED("default_value", ARRAY_OF(&shape_u32), "Its bytes."), TEXT("description"));
const struct shape http_options_query =
    SHAPE_OF_OBJECT(NULL, OPTIONAL("all", &shape_bool, "Add the options that only Headrace has."));

#define CLIENT U32("client_id"), NULLABLE("user_id", &shape_u32), TEXT("address"), \
    TEXT("transport"), U32("consumer_groups_count")
static const struct shape membership =
    SHAPE_OF_OBJECT("Membership", U32("stream_id"), U32("topic_id"), U32("group_id"));
const struct shape http_client = SHAPE_OF_OBJECT("Client", CLIENT);
const struct shape http_client_details =
    SHAPE_OF_OBJECT("ClientDetails", CLIENT, REQUIRED("consumer_groups", ARRAY_OF(&membership)));

/* Logins and users */

const struct shape http_login_input = SHAPE_OF_OBJECT("Login", TEXT("username"), TEXT("password"));
const struct shape http_token = SHAPE_OF_OBJECT("Token", TEXT("token"));
static const struct shape access_token = SHAPE_OF_OBJECT("AccessToken",
    TEXT("token"), REQUIRED("expiry", &shape_u64, "Seconds since the Unix epoch."));
const struct shape http_identity =
    SHAPE_OF_OBJECT("Identity", U32("user_id"), REQUIRED("access_token", &access_token));

const struct shape http_token_info =
    SHAPE_OF_OBJECT("TokenInfo", TEXT("name"), NULLABLE("expiry_at", &timestamp));
const struct shape http_new_token = SHAPE_OF_OBJECT("NewToken",
    TEXT("name"), NULLABLE("expiry", &shape_u64, "Its lifetime in microseconds; 0 has no end."));

#define USER U32("id"), TIME("created_at"), REQUIRED("status", &shape_user_status), \
    TEXT("username"), REQUIRED("options", &shape_options)
const struct shape http_user = SHAPE_OF_OBJECT("User", USER);
const struct shape http_user_details =
    SHAPE_OF_OBJECT("UserDetails", USER, NULLABLE("permissions", &shape_permissions));
const struct shape http_new_user = SHAPE_OF_OBJECT("NewUser",
    TEXT("username"), TEXT("password"), OPTIONAL("status", &shape_user_status, "Active by default."),
    NULLABLE("permissions", &shape_permissions), OPTIONAL("options", &given_options));
const struct shape http_user_update = UPDATE("UserUpdate",
    NULLABLE("username", &shape_text), NULLABLE("status", &shape_text, "active or inactive."));
const struct shape http_permissions_update =
    SHAPE_OF_OBJECT("PermissionsUpdate", NULLABLE("permissions", &shape_permissions));
const struct shape http_password_update =
    SHAPE_OF_OBJECT("PasswordUpdate", TEXT("current_password"), TEXT("new_password"));

/* Streams, topics and groups */

#define RESOURCE U32("id"), TIME("created_at"), TEXT("name"), SIZE("size"), U64("messages_count"), \
    REQUIRED("options", &shape_options)

#define TOPIC RESOURCE, REQUIRED("message_expiry", &limit, "In microseconds."), \
    REQUIRED("compression_algorithm", &http_compression), \
    REQUIRED("max_topic_size", &limit, "In bytes."), U32("partitions_count")
static const struct shape partition = SHAPE_OF_OBJECT("Partition",
    U32("id"), TIME("created_at"), U32("segments_count"), U64("current_offset"), SIZE("size"),
    U64("messages_count"), REQUIRED("context", &http_context),
    REQUIRED("members", ARRAY_OF(&shape_u32), "The nodes that hold it."),
    REQUIRED("in_sync_members", ARRAY_OF(&shape_u32)));
const struct shape http_topic = SHAPE_OF_OBJECT("Topic", TOPIC);
const struct shape http_topic_details =
    SHAPE_OF_OBJECT("TopicDetails", TOPIC, REQUIRED("partitions", ARRAY_OF(&partition)));

const struct shape http_new_topic = SHAPE_OF_OBJECT("NewTopic",
    TEXT("name"), NULLABLE("compression_algorithm", &http_compression),
    NULLABLE("message_expiry", &limit, "In microseconds."),
    NULLABLE("max_topic_size", &limit, "In bytes."), OPTIONAL("options", &given_options),
    OPTIONAL("partitions_count", &shape_u32, "1 by default."));
const struct shape http_topic_update = UPDATE("TopicUpdate", NULLABLE("name", &shape_text));
const struct shape http_partitions_count = SHAPE_OF_OBJECT(NULL, U32("partitions_count"));
const struct shape http_segments_count = SHAPE_OF_OBJECT(NULL, U32("segments_count"));

const struct shape http_stream = SHAPE_OF_OBJECT("Stream", RESOURCE, U32("topics_count"));
const struct shape http_stream_details = SHAPE_OF_OBJECT("StreamDetails",
    RESOURCE, U32("topics_count"), REQUIRED("topics", ARRAY_OF(&http_topic)));
const struct shape http_stream_input =
    SHAPE_OF_OBJECT("StreamInput", TEXT("name"), OPTIONAL("options", &given_options));
const struct shape http_stream_update = UPDATE("StreamUpdate", NULLABLE("name", &shape_text));

#define GROUP U32("id"), TEXT("name"), U32("partitions_count"), U32("members_count")
static const struct shape member = SHAPE_OF_OBJECT("Member",
    U32("id"), U32("partitions_count"), REQUIRED("partitions", ARRAY_OF(&shape_u32)));
const struct shape http_group = SHAPE_OF_OBJECT("ConsumerGroup", GROUP);
const struct shape http_group_details =
    SHAPE_OF_OBJECT("ConsumerGroupDetails", GROUP, REQUIRED("members", ARRAY_OF(&member)));
const struct shape http_new_group = SHAPE_OF_OBJECT("NewConsumerGroup", TEXT("name"));

const struct shape http_lags_query = SHAPE_OF_OBJECT(NULL,
    OPTIONAL("stream_id", &shape_text, "With topic_id: only that topic. Each is an id or a name."),
    OPTIONAL("topic_id", &shape_text), OPTIONAL("name", &shape_text, "Only groups of this name."),
    OPTIONAL("partitions", &shape_bool, "With a topic: add each partition."));
static const struct shape protocol = SHAPE_OF_WORDS("iggy", "kafka");
static const struct shape partition_lag = SHAPE_OF_OBJECT("PartitionLag", U32("partition_id"),
    NULLABLE("next_offset", &shape_u64, "The next to read; null if the group has stored none."),
    U64("end_offset"), U64("lag"));
const struct shape http_group_lag = SHAPE_OF_OBJECT("GroupLag",
    REQUIRED("protocol", &protocol), TEXT("name"), U32("group_id"), U32("stream_id"), TEXT("stream"),
    U32("topic_id"), TEXT("topic"), U32("members_count"),
    REQUIRED("lag", &shape_u64, "The offsets that it has yet to read in this topic."),
    OPTIONAL("partitions", ARRAY_OF(&partition_lag)));

/* Messages and offsets */

static const struct shape acknowledgement = SHAPE_OF_WORDS("replicated", "none");
const struct shape http_send_query = SHAPE_OF_OBJECT(NULL,
    OPTIONAL("ack", &acknowledgement, "With none, the reply is 202 and has no content."));

static const struct shape partitioning = SHAPE_OF_OBJECT("Partitioning",
    REQUIRED("kind", &http_partitioning_kind),
    OPTIONAL("value", &shape_base64, "The partition in 4 little-endian bytes, or the key."));
static const struct shape new_message = SHAPE_OF_OBJECT("NewMessage",
    OPTIONAL("id", EITHER(&shape_u64, &shape_text),
             "A number, or a string with 128 bits in decimal or as a UUID. 0 picks one."),
    REQUIRED("payload", &shape_base64), NULLABLE("user_headers", &shape_headers));
const struct shape http_send_input = SHAPE_OF_OBJECT("Batch",
    OPTIONAL("partitioning", &partitioning, "Balanced by default."),
    NULLABLE("context", &http_context, "Of the partition that `partitioning` names."),
    REQUIRED("messages", ARRAY_OF(&new_message)));

static const struct shape confirmation = SHAPE_OF_OBJECT("Confirmation",
    U32("stream_id"), U32("topic_id"), U32("partition_id"), U64("base_offset"));
const struct shape http_confirmations =
    SHAPE_OF_OBJECT("Confirmations", REQUIRED("confirmations", ARRAY_OF(&confirmation)));

#define CONSUMER_ABOUT "The consumer's number or name; 0 by default."
#define PARTITION_PARAMETER OPTIONAL("partition_id", &shape_u32, "0 by default.")
#define KIND_PARAMETER OPTIONAL("consumer_kind", &http_seat_kind, \
    "consumer by default. A group's offset can only be read, and its poll is a consumer's.")
#define POLL_PARAMETERS \
    OPTIONAL("consumer_id", &shape_text, CONSUMER_ABOUT), KIND_PARAMETER, PARTITION_PARAMETER, \
    OPTIONAL("kind", &http_poll_kind, "Where to begin; at the offset in `value` by default."), \
    OPTIONAL("value", &shape_u64, "The offset, or the time in microseconds; 0 by default."), \
    OPTIONAL("count", &shape_u32, "At most this many messages; 10 by default."), \
    OPTIONAL("auto_commit", &shape_bool, "Store the last offset that is returned."), \
    OPTIONAL("context", &shape_text, "The context of an earlier reply, as JSON.")

const struct shape http_poll_query = SHAPE_OF_OBJECT(NULL, POLL_PARAMETERS, HTTP_WAIT_PARAMETER);
const struct shape http_deferred_query = SHAPE_OF_OBJECT(NULL, POLL_PARAMETERS,
    OPTIONAL("wait_us", &shape_u64, "1 s by default. Up to 600 s, which is shortened to 300."),
    OPTIONAL("min_count", &shape_u32, "The messages to wait for; 1 by default."),
    OPTIONAL("max_bytes", &shape_u32, "Of the reply as TCP would carry it; 1 MiB by default."),
    OPTIONAL("request_timeout_us", &shape_u64, "At least 1 s over the wait; 11 s by default."));

static const struct shape message_id = {SHAPE_INTEGER, .about = "Up to 128 bits."};
static const struct shape message_header = SHAPE_OF_OBJECT("MessageHeader",
    U64("checksum"), REQUIRED("id", &message_id), U64("offset"), TIME("timestamp"),
    TIME("origin_timestamp"), U32("user_headers_length"), U32("payload_length"), U64("reserved"));
static const struct shape message = SHAPE_OF_OBJECT("Message",
    REQUIRED("header", &message_header), REQUIRED("payload", &shape_base64),
    REQUIRED("user_headers", &shape_headers));
const struct shape http_polled = SHAPE_OF_OBJECT("PolledMessages",
    U32("partition_id"), REQUIRED("current_offset", &shape_u64, "The partition's newest, or 0."),
    U32("count"), REQUIRED("messages", ARRAY_OF(&message)), REQUIRED("context", &http_context));

const struct shape http_offset_query = SHAPE_OF_OBJECT(NULL,
    OPTIONAL("consumer_id", &shape_text, CONSUMER_ABOUT), KIND_PARAMETER, PARTITION_PARAMETER);
const struct shape http_partition_query = SHAPE_OF_OBJECT(NULL, KIND_PARAMETER, PARTITION_PARAMETER);
const struct shape http_offset_input = SHAPE_OF_OBJECT("OffsetUpdate",
    OPTIONAL("consumer_id", EITHER(&shape_text, &shape_u32), CONSUMER_ABOUT), KIND_PARAMETER,
    NULLABLE("partition_id", &shape_u32, "0 by default."), U64("offset"),
    NULLABLE("context", &http_context, "Of the poll that gave the offset."));
const struct shape http_offset = SHAPE_OF_OBJECT("ConsumerOffset",
    U32("partition_id"), U64("current_offset"), U64("stored_offset"));

/* Barrier groups and cuts */

static const struct shape epoch = {SHAPE_INTEGER, .max = INT64_MAX};
const struct shape http_cut_status = SHAPE_OF_WORDS("complete", "partial");
const struct shape http_consumer_kind = SHAPE_OF_WORDS("consumer", "consumer_group", "kafka_group");

#define NAME_OR_ID(key) REQUIRED(key, EITHER(&shape_text, &shape_u32), "Its name or its id.")
static const struct shape topic_reference =
    SHAPE_OF_OBJECT("TopicReference", NAME_OR_ID("stream"), NAME_OR_ID("topic"));
const struct shape http_barrier_input = SHAPE_OF_OBJECT("BarrierDefinition",
    REQUIRED("topics", ARRAY_OF(&topic_reference)),
    NULLABLE("interval", EITHER(&shape_u64, &shape_text),
             "Between cuts: microseconds, or text such as 30s. None by default."),
    OPTIONAL("retained_cuts", &shape_u32, "100 by default, and at most."),
    OPTIONAL("pin", &shape_bool, "Keep the messages that the retained cuts need."));

#define NAMES_NOW NULLABLE("stream", &shape_text), \
    NULLABLE("topic", &shape_text, "Its name now; null if it has been deleted."), TEXT("kafka_name")
static const struct shape barrier_topic = SHAPE_OF_OBJECT("BarrierTopic", NAMES_NOW);
const struct shape http_barrier_group = SHAPE_OF_OBJECT("BarrierGroup",
    TEXT("name"), REQUIRED("topics", ARRAY_OF(&barrier_topic)),
    NULLABLE("interval", &shape_u64, "In microseconds."), U32("retained_cuts"),
    REQUIRED("pin", &shape_bool), NULLABLE("last_epoch", &epoch),
    NULLABLE("last_complete_epoch", &epoch), U32("cuts_count"));

#define POSITION U32("partition_id"), \
    REQUIRED("next_offset", &shape_u64, "The next to read: what is below it is inside the cut.")
static const struct shape cut_partition = SHAPE_OF_OBJECT("CutPartition", POSITION);
static const struct shape cut_topic =
    SHAPE_OF_OBJECT("CutTopic", NAMES_NOW, REQUIRED("partitions", ARRAY_OF(&cut_partition)));
static const struct shape missing_partition =
    SHAPE_OF_OBJECT("MissingPartition", TEXT("kafka_name"), U32("partition_id"));
static const struct shape cut_consumer = SHAPE_OF_OBJECT("CutConsumer",
    TEXT("kafka_name"), U32("partition_id"), REQUIRED("kind", &http_consumer_kind),
    NAME_OR_ID("consumer_id"), REQUIRED("next_offset", &shape_u64, "The next that it would read."));
const struct shape http_cut = SHAPE_OF_OBJECT("Cut",
    REQUIRED("epoch", &epoch), TIME("triggered_at"), TIME("completed_at"),
    REQUIRED("status", &http_cut_status), REQUIRED("topics", ARRAY_OF(&cut_topic)),
    REQUIRED("missing", ARRAY_OF(&missing_partition)),
    OPTIONAL("consumers", ARRAY_OF(&cut_consumer), "If they were asked for."));
const struct shape http_cuts_query = SHAPE_OF_OBJECT(NULL,
    OPTIONAL("from_epoch", &epoch, "A long list ends early: ask again from the next epoch."),
    OPTIONAL("count", &shape_u32, "At most this many cuts."),
    OPTIONAL("consumers", &shape_bool, "Add the offsets that consumers had stored at each cut."));

const struct shape http_locate_query =
    SHAPE_OF_OBJECT(NULL, OPTIONAL("epoch", &epoch, "The newest complete cut by default."));
static const struct shape located_partition = SHAPE_OF_OBJECT("LocatedPartition",
    POSITION, REQUIRED("start_offset", &shape_u64, "Where the partition begins now."));
const struct shape http_located_cut = SHAPE_OF_OBJECT("LocatedCut",
    REQUIRED("epoch", &epoch), REQUIRED("partitions", ARRAY_OF(&located_partition)));
// clang-format on
