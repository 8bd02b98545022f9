/* Every Kafka message that is served, described once. messages.h includes this to declare a struct
 * kafka_NAME for each, and layouts.c to make the table that the codec walks. So it has no guard.
 *
 *     MESSAGE(NAME) ... END(NAME)
 *     FIELD(TYPE, name, VERSIONS)                 FIELD_OR(TYPE, name, VERSIONS, default)
 *     ARRAY(MESSAGE, name, VERSIONS)              NULLABLE_ARRAY(MESSAGE, name, VERSIONS)
 *     INT32S(name, VERSIONS)                      STRINGS(name, VERSIONS)
 *     NULLABLE_STRINGS(name, VERSIONS)
 *
 * VERSIONS is ALL, FROM(first) or ONLY(first, last). Tagged fields are skipped, and none is
 * written.
 */

/* Many messages list topics by name, each with partitions of this kind. It is kafka_NAME_topic. */
#define TOPIC_OF(NAME)           \
    MESSAGE(NAME##_topic)        \
    FIELD(STRING, name, ALL)     \
    ARRAY(NAME, partitions, ALL) \
    END(NAME##_topic)

#include "wire/kafka/schema_admin.h"
#include "wire/kafka/schema_cluster.h"
#include "wire/kafka/schema_login.h"
#include "wire/kafka/schema_records.h"

#include "wire/kafka/schema_groups.h"

#undef TOPIC_OF
