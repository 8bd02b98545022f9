/* Keys, wraps and sealed batches. The fingerprints are those that Apache Iggy gives. */
#include "rig/check.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "record/cipher.h"

#define FIRST_KEK "8433bbdfaceaf9e7540529aad95a49cd8680ce3d30a1ef1103d5c6d122a1ba3e"

static void from_hex(const char *hex, void *out, size_t size)
{
    assert_int_equal(strlen(hex), 2 * size);
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
}

static struct secret_key counting_key(uint8_t first)
{
    struct secret_key key;
    for (size_t i = 0; i < sizeof key.bytes; i++)
        key.bytes[i] = (uint8_t)(first + i);
    return key;
}

static void fingerprints_are_iggys(void **state)
{
    (void)state;
    struct fingerprint fingerprint;
    struct secret_key key = counting_key(0);
    assert_true(fingerprint_of_stream_key(&key, &fingerprint));
    assert_string_equal(fingerprint_format(&fingerprint).text, "8441e38538cbfa57");
    key = counting_key(32);
    assert_true(fingerprint_of_stream_key(&key, &fingerprint));
    assert_string_equal(fingerprint_format(&fingerprint).text, "0ecaff1ba291fe0d");

    static const char *const cases[][3] = {
        {"/rvT1xP4V8u1EAhk4xDdqzqM2UOPXyy9XYkl4uRShgE=", FIRST_KEK, "39e4f0f95c3693c7"},
        {"AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA=",
         "54216fd1e77b717902967c8cff2b7abf32bc584be1b2c3fc764d301631bca840", "d55d479829bc2936"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct secret_key kek, expected;
        struct fingerprint parsed;
        from_hex(cases[i][1], &expected, sizeof expected);
        assert_true(secret_key_parse(bytes_of_text(cases[i][0]), &key));
        assert_true(cipher_derive(&key, (struct bytes){0}, "iggy/stream-key-wrap/v1", &kek));
        assert_memory_equal(&kek, &expected, sizeof kek);
        assert_true(fingerprint_of_kek(&kek, &fingerprint));
        assert_true(fingerprint_parse(bytes_of_text(cases[i][2]), &parsed));
        assert_int_equal(fingerprint_compare(&fingerprint, &parsed), 0);
    }
}

static void a_wrap_opens_only_as_it_was_made(void **state)
{
    (void)state;
    struct secret_key kek, opened, key = counting_key(0);
    struct key_wrap wrap;
    from_hex(FIRST_KEK, &kek, sizeof kek);
    from_hex(
        "010139e4f0f95c3693c7000102030405060708090a0be8d7b0bbf5328d3ffebfbd5c9d79177ea79aaad7c1"
        "ba4cda0821832164e3b948e6bfdbfa602e3b5da09d802a3eb95fb18441e38538cbfa57",
        &wrap, sizeof wrap);
    assert_true(cipher_unwrap(&kek, &wrap, &opened));
    assert_memory_equal(&opened, &key, sizeof key);
    assert_false(cipher_unwrap(&key, &wrap, &opened));
    for (size_t i = 0; i < sizeof wrap; i++) {
        struct key_wrap changed = wrap;
        ((uint8_t *)&changed)[i] ^= 2;
        assert_false(cipher_unwrap(&kek, &changed, &opened));
    }

    struct key_wrap again = wrap;
    assert_true(cipher_wrap(&kek, &key, &again));
    assert_memory_not_equal(again.nonce, wrap.nonce, sizeof wrap.nonce);
    assert_true(cipher_unwrap(&kek, &again, &opened));
    assert_memory_equal(&opened, &key, sizeof key);
}

enum { BODY_BYTES = 21, EXTENSIONS_BYTES = 5 + 44 };

static const uint8_t plaintext[BODY_BYTES] = "two dozen fresh eggs";

struct sealed {
    struct cipher_key key;
    struct envelope envelope;
    uint8_t extensions[EXTENSIONS_BYTES], body[BODY_BYTES];
};

/* The second of its writer, so that its nonce is not 0. */
static void seal(struct sealed *out)
{
    struct hr_error err;
    struct cipher cipher = {0};
    struct buffer extensions = {0};
    envelope_put_extension(&extensions, 99, bytes_of_text("x"));
    cipher_reserve(&extensions);
    assert_int_equal(extensions.size, EXTENSIONS_BYTES);
    memcpy(out->extensions, extensions.data, EXTENSIONS_BYTES);
    buffer_free(&extensions);
    out->key = (struct cipher_key){counting_key(0), {7, 8}, 16};
    out->envelope = (struct envelope){.encoding = BODY_IGGY,
                                      .body_size = BODY_BYTES,
                                      .base_offset = 40,
                                      .offset_span = 3,
                                      .record_count = 3,
                                      .extensions = {out->extensions, EXTENSIONS_BYTES}};
    for (int i = 0; i < 2; i++) {
        memcpy(out->body, plaintext, BODY_BYTES);
        assert_ok(cipher_encrypt(&cipher, &out->key, &out->envelope, out->body, &err));
    }
    cipher_free(&cipher);
}

static bool opens(const struct sealed *batch)
{
    struct cipher cipher = {0};
    uint8_t out[BODY_BYTES];
    enum hr_status status =
        cipher_decrypt(&cipher, &batch->key, &batch->envelope, batch->body, out, NULL);
    cipher_free(&cipher);
    if (status == HR_OK)
        assert_memory_equal(out, plaintext, BODY_BYTES);
    else
        assert_int_equal(status, HR_CANNOT_DECRYPT);
    return status == HR_OK;
}

static void the_tag_covers_every_field_and_the_place(void **state)
{
    (void)state;
    struct sealed batch;
    seal(&batch);
    struct envelope *e = &batch.envelope;
#define PART(field)                        \
    {                                      \
        (uint8_t *)&(field), sizeof(field) \
    }
    const struct {
        uint8_t *data;
        size_t size;
    } parts[] = {
        PART(batch.key),
        PART(batch.extensions),
        PART(batch.body),
        PART(e->encoding),
        PART(e->flags),
        PART(e->base_offset),
        PART(e->offset_span),
        PART(e->record_count),
        PART(e->leader_epoch),
        PART(e->append_time_us),
        PART(e->base_record_time_us),
        PART(e->max_record_time_us),
        PART(e->producer_id),
        PART(e->producer_epoch),
        PART(e->producer_sequence),
    };
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        for (size_t at = 0; at < parts[i].size; at++) {
            assert_true(opens(&batch));
            parts[i].data[at] ^= 1;
            assert_false(opens(&batch));
            parts[i].data[at] ^= 1;
        }
    }
    e->body_size--;
    assert_false(opens(&batch));
}

static void a_batch_opens_as_the_storage_format_says(void **state)
{
    (void)state;
    struct sealed batch;
    seal(&batch);
    uint8_t stored[ENVELOPE_FIXED_BYTES + EXTENSIONS_BYTES];
    envelope_encode(&batch.envelope, 0, stored);
    uint8_t *salt = stored + sizeof stored - 40, *tag = salt + 24;
    struct secret_key subkey;
    assert_true(
        cipher_derive(&batch.key.key, (struct bytes){salt, 16}, "headrace/batch-key/v1", &subkey));
    uint8_t nonce[12] = {1};
    assert_memory_equal(salt + 16, nonce, 8);

    struct buffer covered = {0};
    buffer_put_u128(&covered, batch.key.cluster_id);
    buffer_put_u64(&covered, batch.key.log_id);
    buffer_put(&covered, stored + 24, 64);
    buffer_put(&covered, stored + 11, 1);
    buffer_put(&covered, stored + 14, 2);
    buffer_put(&covered, stored + 88, EXTENSIONS_BYTES - 16);

    uint8_t out[BODY_BYTES + EVP_MAX_BLOCK_LENGTH];
    int size = 0;
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    assert_true(EVP_DecryptInit_ex(context, EVP_aes_256_gcm(), NULL, subkey.bytes, nonce) == 1 &&
                EVP_DecryptUpdate(context, NULL, &size, covered.data, (int)covered.size) == 1 &&
                EVP_DecryptUpdate(context, out, &size, batch.body, BODY_BYTES) == 1 &&
                EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, 16, tag) == 1 &&
                EVP_DecryptFinal_ex(context, out + size, &size) == 1);
    assert_memory_equal(out, plaintext, BODY_BYTES);
    EVP_CIPHER_CTX_free(context);
    buffer_free(&covered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fingerprints_are_iggys),
        cmocka_unit_test(a_wrap_opens_only_as_it_was_made),
        cmocka_unit_test(the_tag_covers_every_field_and_the_place),
        cmocka_unit_test(a_batch_opens_as_the_storage_format_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
