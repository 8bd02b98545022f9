/* For each MESSAGE(NAME) of schema.h: struct kafka_NAME, and its kafka_NAME_layout. */
#pragma once

#include "wire/kafka/codec.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of types and members.
#define MEMBER_BOOL bool
#define MEMBER_INT8 int8_t
#define MEMBER_INT16 int16_t
#define MEMBER_INT32 int32_t
#define MEMBER_INT64 int64_t
#define MEMBER_STRING struct bytes
#define MEMBER_NULLABLE_STRING struct bytes
#define MEMBER_BYTES struct bytes
#define MEMBER_NULLABLE_BYTES struct bytes
#define MEMBER_RECORDS struct output *

struct kafka_int32s { int32_t *items; size_t count; };
struct kafka_strings { struct bytes *items; size_t count; };

#define MESSAGE(NAME) struct kafka_##NAME {
#define FIELD(TYPE, name, ...) MEMBER_##TYPE name;
#define FIELD_OR FIELD
#define ARRAY(NAME, name, ...) struct kafka_##NAME##_array name;
#define NULLABLE_ARRAY ARRAY
#define INT32S(name, ...) struct kafka_int32s name;
#define STRINGS(name, ...) struct kafka_strings name;
#define NULLABLE_STRINGS STRINGS
#define END(NAME) };                                                            \
    struct kafka_##NAME##_array { struct kafka_##NAME *items; size_t count; }; \
    extern const struct kafka_layout kafka_##NAME##_layout;
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#include "wire/kafka/schema.h"

#undef MESSAGE
#undef FIELD
#undef FIELD_OR
#undef ARRAY
#undef NULLABLE_ARRAY
#undef INT32S
#undef STRINGS
#undef NULLABLE_STRINGS
#undef END
