#include "client/admin/call.h"
#include "model/stream_options.h"

_Static_assert(sizeof(struct hr_encryption_key) == sizeof(struct secret_key), "they are the same");

enum hr_status hr_encryption_key_parse(const char *text, struct hr_encryption_key *out,
                                       struct hr_error *err)
{
    if (text == NULL || out == NULL)
        return error_null_argument(err);
    struct secret_key key;
    bool is_valid = secret_key_parse(bytes_of_text(text), &key);
    if (is_valid)
        memcpy(out, &key, sizeof key);
    secret_key_wipe(&key);
    if (is_valid)
        return HR_OK;
    return error_set_with_code(err, HR_INVALID_ENCRYPTION_KEY,
                               "invalid encryption key: " SECRET_KEY_RULE);
}

enum hr_status hr_encryption_key_fingerprint(const struct hr_encryption_key *key,
                                             struct hr_fingerprint *out, struct hr_error *err)
{
    if (key == NULL || out == NULL)
        return error_null_argument(err);
    struct secret_key copy;
    struct fingerprint fingerprint;
    memcpy(&copy, key, sizeof copy);
    bool done = fingerprint_of_stream_key(&copy, &fingerprint);
    secret_key_wipe(&copy);
    if (!done)
        return error_set(err, HR_IO, "OpenSSL cannot hash");
    memcpy(out->text, fingerprint_format(&fingerprint).text, sizeof out->text);
    return HR_OK;
}

static void put_options(struct admin_call *call, const struct hr_stream_options *given)
{
    struct hr_stream_options options;
    admin_read_struct(call, &options, sizeof options, given);
    struct buffer typed = {0};
    if (options.encryption_key != NULL)
        pairs_put(&typed,
                  (struct pair){{VALUE_STRING, bytes_of_text(STREAM_OPTION_KEY)},
                                {VALUE_RAW, {options.encryption_key->bytes, SECRET_KEY_BYTES}}});
    call->body.failed |= typed.failed;
    admin_put_options(call, buffer_bytes(&typed), options.extra, options.extra_count);
    if (typed.data != NULL)
        explicit_bzero(typed.data, typed.size);
    buffer_free(&typed);
}

static void put_creation(struct admin_call *call, struct hr_client *client, const char *name,
                         const struct hr_stream_options *options, struct hr_error *err)
{
    admin_change(call, client, "create stream", IGGY_OP_CREATE_STREAM, err);
    admin_put_name(call, name, "stream");
    put_options(call, options);
}

enum hr_status hr_stream_create(struct hr_client *client, const char *name,
                                const struct hr_stream_options *options, uint32_t *out_id,
                                struct hr_error *err)
{
    struct admin_call call;
    put_creation(&call, client, name, options, err);
    return admin_create(&call, out_id);
}

enum hr_status hr_stream_create_described(struct hr_client *client, const char *name,
                                          const struct hr_stream_options *options,
                                          const struct hr_stream_info **out, struct hr_error *err)
{
    struct admin_call call;
    put_creation(&call, client, name, options, err);
    return admin_fetch(&call, IGGY_INFO_STREAM, (void *)out);
}

enum hr_status hr_stream_get(struct hr_client *client, struct hr_ref stream,
                             const struct hr_stream_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get stream", IGGY_GET_STREAM, err);
    call.missing = HR_STREAM_NOT_FOUND;
    admin_put_ref(&call, stream, "stream");
    return admin_fetch(&call, IGGY_INFO_STREAM, (void *)out);
}

enum hr_status hr_stream_list(struct hr_client *client, const struct hr_stream_info **out,
                              struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "list streams", IGGY_GET_STREAMS, err);
    return admin_fetch(&call, IGGY_INFO_STREAMS, (void *)out);
}

enum hr_status hr_stream_update(struct hr_client *client, struct hr_ref stream, const char *name,
                                const struct hr_stream_options *options, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "update stream", IGGY_OP_UPDATE_STREAM, err);
    admin_put_ref(&call, stream, "stream");

    /* Iggy's request always carries a name. */
    const struct hr_stream_info *now = NULL;
    name = name != NULL ? name : stream.name;
    if (name == NULL && call.status == HR_OK)
        call.status = hr_stream_get(client, stream, &now, err);
    admin_put_new_name(&call, now != NULL ? now->name : name, "stream");
    hr_info_free(now);

    put_options(&call, options);
    return admin_finish(&call);
}

enum hr_status hr_stream_purge(struct hr_client *client, struct hr_ref stream, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "purge stream", IGGY_OP_PURGE_STREAM, err);
    admin_put_ref(&call, stream, "stream");
    return admin_finish(&call);
}

enum hr_status hr_stream_delete(struct hr_client *client, struct hr_ref stream,
                                struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "delete stream", IGGY_OP_DELETE_STREAM, err);
    admin_put_ref(&call, stream, "stream");
    return admin_finish(&call);
}
