#include "broker/keyring.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "catalog/edit.h"
#include "model/stream_options.h"
#include "record/cipher.h"

#define KEK_LABEL "iggy/stream-key-wrap/v1"

enum { REWRAPS_PER_OPERATION = 64 };

static const struct kek *find_kek(const struct keyring *ring, const struct fingerprint *fingerprint)
{
    for (const struct kek *kek = ring->keks; kek < ring->keks + ring->kek_count; kek++)
        if (fingerprint_compare(&kek->fingerprint, fingerprint) == 0)
            return kek;
    return NULL;
}

static bool is_retired(const struct keyring *ring, const struct fingerprint *fingerprint)
{
    for (size_t i = 0; i < ring->retired_count; i++)
        if (fingerprint_compare(&ring->retired[i], fingerprint) == 0)
            return true;
    return false;
}

enum hr_status keyring_add(struct keyring *ring, const struct secret_key *server_key,
                           struct hr_error *err)
{
    if (ring->kek_count == ARRAY_LENGTH(ring->keks))
        return error_set(err, HR_INVALID_ARGUMENT, "there are 2 previous keys at most");
    struct kek *kek = &ring->keks[ring->kek_count];
    if (!cipher_derive(server_key, (struct bytes){0}, KEK_LABEL, &kek->key) ||
        !fingerprint_of_kek(&kek->key, &kek->fingerprint))
        return error_set(err, HR_IO, "OpenSSL cannot derive a key");
    if (find_kek(ring, &kek->fingerprint) != NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "a key is given twice");
    ring->kek_count++;
    return HR_OK;
}

enum hr_status keyring_retire(struct keyring *ring, const struct fingerprint *kek,
                              struct hr_error *err)
{
    if (ring->retired_count == ARRAY_LENGTH(ring->retired))
        return error_set(err, HR_INVALID_ARGUMENT, "there are %d at most", RETIRED_KEKS_MAX);
    if (find_kek(ring, kek) != NULL || is_retired(ring, kek))
        return error_set(err, HR_INVALID_ARGUMENT, "%s is %s", fingerprint_format(kek).text,
                         is_retired(ring, kek) ? "given twice" : "that of a key in use");
    ring->retired[ring->retired_count++] = *kek;
    return HR_OK;
}

static int compare_wraps(const void *a, const void *b)
{
    return fingerprint_compare(&((const struct key_wrap *)a)->kek,
                               &((const struct key_wrap *)b)->kek);
}

static enum hr_status add_wrap(struct key_wraps *wraps, const struct kek *kek,
                               const struct secret_key *key, uint8_t origin, struct hr_error *err)
{
    struct key_wrap *wrap = &wraps->items[wraps->count++];
    *wrap =
        (struct key_wrap){.version = KEY_WRAP_VERSION, .origin = origin, .kek = kek->fingerprint};
    if (!fingerprint_of_stream_key(key, &wrap->key) || !cipher_wrap(&kek->key, key, wrap))
        return error_set(err, HR_IO, "OpenSSL cannot wrap a key");
    qsort(wraps->items, wraps->count, sizeof *wraps->items, compare_wraps);
    return HR_OK;
}

enum hr_status keyring_wrap_new(const struct keyring *ring, struct bytes options,
                                struct key_wraps *out, struct hr_error *err)
{
    struct secret_key key;
    bool is_given = false;
    *out = (struct key_wraps){0};
    enum hr_status status = stream_options_read(options, &is_given, &key, err);
    if (status == HR_OK && is_given && ring->kek_count == 0)
        status = error_set(err, HR_ENCRYPTION_UNAVAILABLE,
                           "the server has no encryption.key to wrap a stream's key under");
    if (!is_given)
        random_fill(&key, sizeof key);
    for (size_t i = 0; status == HR_OK && (is_given || ring->encrypts_all) && i < ring->kek_count;
         i++)
        status =
            add_wrap(out, &ring->keks[i], &key, is_given ? KEY_FROM_CLIENT : KEY_FROM_SERVER, err);
    secret_key_wipe(&key);
    return status;
}

enum hr_status keyring_unwrap(const struct keyring *ring, const struct stream *stream,
                              struct secret_key *out, struct hr_error *err)
{
    const struct key_wraps *wraps = &stream->wraps;
    for (const struct key_wrap *wrap = wraps->items; wrap < wraps->items + wraps->count; wrap++) {
        const struct kek *kek = find_kek(ring, &wrap->kek);
        if (kek != NULL && cipher_unwrap(&kek->key, wrap, out))
            return HR_OK;
    }
    struct key_wraps own = {.count = ring->kek_count};
    for (size_t i = 0; i < own.count; i++)
        own.items[i].kek = ring->keks[i].fingerprint;
    return error_set(err, HR_CANNOT_DECRYPT,
                     "stream '%.*s' is encrypted under the server key with the fingerprint %s,"
                     " but %s%s",
                     BYTES_TEXT(stream->item.name), key_wraps_format_keks(wraps).text,
                     own.count > 0 ? "the keys that were given have " : "encryption.key is not set",
                     key_wraps_format_keks(&own).text);
}

enum hr_status keyring_check(const struct keyring *ring, const struct catalog_state *state,
                             struct hr_error *err)
{
    struct secret_key key;
    enum hr_status status = HR_OK;
    for (const struct stream *stream = NULL;
         status == HR_OK && (stream = state_next_stream(state, stream)) != NULL;)
        if (stream->wraps.count > 0)
            status = keyring_unwrap(ring, stream, &key, err);
    secret_key_wipe(&key);
    return status;
}

struct rotation {
    struct catalog_job job;
    const struct keyring *ring;
    const struct logger *logger;
    const struct stream *next;
    size_t rewrapped;
};

/* Wraps under keys that are neither known nor retired stay. */
static enum hr_status rewrap(struct rotation *rotation, struct txn *txn, struct hr_error *err)
{
    const struct keyring *ring = rotation->ring;
    const struct stream *stream = rotation->next;
    struct key_wraps wraps = {0};
    bool has_current = false;
    for (size_t i = 0; i < stream->wraps.count; i++) {
        const struct key_wrap *wrap = &stream->wraps.items[i];
        has_current |= find_kek(ring, &wrap->kek) == ring->keks;
        if (!is_retired(ring, &wrap->kek))
            wraps.items[wraps.count++] = *wrap;
    }
    if (stream->wraps.count == 0 || (has_current && wraps.count == stream->wraps.count))
        return HR_OK;
    if (!has_current && wraps.count == KEY_WRAPS_MAX) {
        logger_warn(rotation->logger,
                    "stream '%.*s' has no room for a wrap under the new key: retire one of %s",
                    BYTES_TEXT(stream->item.name), key_wraps_format_keks(&wraps).text);
        return HR_OK;
    }
    struct secret_key key;
    enum hr_status status = keyring_unwrap(ring, stream, &key, err);
    if (status == HR_OK && !has_current)
        status = add_wrap(&wraps, ring->keks, &key, stream->wraps.items[0].origin, err);
    secret_key_wipe(&key);
    if (status == HR_OK)
        edit_rewrap_stream(txn, stream, &wraps);
    rotation->rewrapped++;
    return status;
}

static enum hr_status plan_rotation(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    struct rotation *rotation = CONTAINER_OF(job, struct rotation, job);
    enum hr_status status = HR_OK;
    for (size_t enough = rotation->rewrapped + REWRAPS_PER_OPERATION;
         status == HR_OK && rotation->next != NULL && rotation->rewrapped < enough;
         rotation->next = state_next_stream(txn->state, rotation->next))
        status = rewrap(rotation, txn, err);
    return status;
}

enum hr_status keyring_rotate(const struct keyring *ring, struct catalog *catalog,
                              const struct logger *logger, struct hr_error *err)
{
    if (ring->kek_count < 2 && ring->retired_count == 0)
        return HR_OK;
    struct rotation rotation = {.job = {.plan = plan_rotation, .err = err},
                                .ring = ring,
                                .logger = logger,
                                .next = state_next_stream(catalog_state(catalog), NULL)};
    enum hr_status status = HR_OK;
    while (status == HR_OK && rotation.next != NULL)
        status = catalog_run(catalog, &rotation.job);
    if (status == HR_OK)
        logger_info(logger, "the server key has the fingerprint %s; %zu streams were wrapped anew",
                    fingerprint_format(&ring->keks[0].fingerprint).text, rotation.rewrapped);
    return status;
}
