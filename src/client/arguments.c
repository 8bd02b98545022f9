#include "client/arguments.h"

enum { STRUCT_SIZE_MAX = 4096 };

enum hr_status argument_read_struct(void *out, size_t size, const void *given, struct hr_error *err)
{
    memset(out, 0, size);
    if (given == NULL)
        return HR_OK;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size || given_size > STRUCT_SIZE_MAX)
        return error_set(err, HR_INVALID_ARGUMENT, "struct_size must be the size of its struct");
    if (given_size > size && !bytes_are_zero((const uint8_t *)given + size, given_size - size))
        return error_set(err, HR_UNSUPPORTED,
                         "a field is set that libheadrace " HEADRACE_VERSION " does not have");
    memcpy(out, given, MIN(size, given_size));
    return HR_OK;
}

enum hr_status argument_read_ref(struct hr_ref ref, const char *kind, struct reference *out,
                                 struct hr_error *err)
{
    *out = (struct reference){.id = ref.id};
    if (ref.name == NULL)
        return HR_OK;
    out->name = bytes_of_text(ref.name);
    if (!name_is_valid(out->name))
        return error_set(err, HR_INVALID_ARGUMENT, "a %s's name must be 1 to %d bytes of UTF-8",
                         kind, NAME_BYTES_MAX);
    return HR_OK;
}

enum hr_status argument_read_topic(struct hr_topic_ref ref, struct reference *stream,
                                   struct reference *topic, struct hr_error *err)
{
    enum hr_status status = argument_read_ref(ref.stream, "stream", stream, err);
    return status != HR_OK ? status : argument_read_ref(ref.topic, "topic", topic, err);
}

enum hr_status argument_read_consumer(struct hr_consumer_ref ref, struct consumer *out,
                                      struct hr_error *err)
{
    out->kind = ref.is_group ? CONSUMER_GROUP : CONSUMER_SINGLE;
    return argument_read_ref(ref.ref, ref.is_group ? "group" : "consumer", &out->reference, err);
}
