#include "wire/kafka/messages.h"

// clang-format off
#define ALL 0, INT16_MAX
#define FROM(first) first, INT16_MAX
#define ONLY(first, last) first, last

static const struct kafka_field int32_fields[] = {{KAFKA_INT32, ALL, 0, NULL}, {0}};
static const struct kafka_field string_fields[] = {{KAFKA_STRING, ALL, 0, NULL}, {0}};
static const struct kafka_layout int32_layout = {sizeof(int32_t), int32_fields, true};
static const struct kafka_layout string_layout = {sizeof(struct bytes), string_fields, true};

#define MESSAGE(NAME) static const struct kafka_field NAME##_fields[] = {
#define FIELD(TYPE, name, ...) {KAFKA_##TYPE, __VA_ARGS__, 0, NULL},
#define FIELD_OR(TYPE, name, ...) {KAFKA_##TYPE, __VA_ARGS__, NULL},
#define ARRAY(NAME, name, ...) {KAFKA_ARRAY, __VA_ARGS__, 0, &kafka_##NAME##_layout},
#define NULLABLE_ARRAY(NAME, name, ...) {KAFKA_NULLABLE_ARRAY, __VA_ARGS__, 0, &kafka_##NAME##_layout},
#define INT32S(name, ...) {KAFKA_ARRAY, __VA_ARGS__, 0, &int32_layout},
#define STRINGS(name, ...) {KAFKA_ARRAY, __VA_ARGS__, 0, &string_layout},
#define NULLABLE_STRINGS(name, ...) {KAFKA_NULLABLE_ARRAY, __VA_ARGS__, 0, &string_layout},
#define END(NAME) {0}}; \
    const struct kafka_layout kafka_##NAME##_layout = {sizeof(struct kafka_##NAME), NAME##_fields, false};
// clang-format on

#include "wire/kafka/schema.h"
