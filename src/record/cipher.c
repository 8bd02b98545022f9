#include "record/cipher.h"

#include <assert.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>

#include "base/checksum.h"
#include "base/random.h"

#define SUBKEY_LABEL "headrace/batch-key/v1"
#define WRAP_LABEL "iggy/stream-key/v1"

/* The extension: a salt, a u64 nonce and the tag. */
enum {
    NONCE_AT = CIPHER_SALT_BYTES,
    TAG_AT = NONCE_AT + 8,
    SEAL_BYTES = TAG_AT + CIPHER_TAG_BYTES
};

bool cipher_derive(const struct secret_key *key, struct bytes salt, const char *label,
                   struct secret_key *out)
{
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)"SHA256", 0),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (void *)key, sizeof *key),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, (void *)label, strlen(label)),
        salt.size > 0
            ? OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_SALT, (void *)salt.data, salt.size)
            : OSSL_PARAM_construct_end(),
        OSSL_PARAM_construct_end(),
    };
    EVP_KDF *hkdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = hkdf != NULL ? EVP_KDF_CTX_new(hkdf) : NULL;
    bool done =
        context != NULL && EVP_KDF_derive(context, out->bytes, sizeof *out, parameters) == 1;
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(hkdf);
    return done;
}

/* NULL if OpenSSL fails. */
static EVP_CIPHER_CTX *new_context(const struct secret_key *key, bool encrypts)
{
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    if (context != NULL &&
        EVP_CipherInit_ex(context, EVP_aes_256_gcm(), NULL, key->bytes, NULL, encrypts) == 1)
        return context;
    EVP_CIPHER_CTX_free(context);
    return NULL;
}

struct message {
    const uint8_t *nonce;
    struct bytes covered[2]; /* by the tag, and not encrypted */
    struct bytes input;
    uint8_t *output;
    uint8_t *tag; /* written or checked */
};

static bool run(EVP_CIPHER_CTX *context, const struct message *message)
{
    bool encrypts = EVP_CIPHER_CTX_is_encrypting(context) == 1;
    int size = 0;
    bool done = EVP_CipherInit_ex(context, NULL, NULL, NULL, message->nonce, -1) == 1;
    for (const struct bytes *part = message->covered; done && part < message->covered + 2; part++)
        done = part->size == 0 ||
               EVP_CipherUpdate(context, NULL, &size, part->data, (int)part->size) == 1;
    if (done && message->input.size > 0)
        done = EVP_CipherUpdate(context, message->output, &size, message->input.data,
                                (int)message->input.size) == 1;
    if (done && !encrypts)
        done = EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, CIPHER_TAG_BYTES, message->tag);
    uint8_t nothing[EVP_MAX_BLOCK_LENGTH];
    done = done && EVP_CipherFinal_ex(context, nothing, &size) == 1;
    if (done && encrypts)
        done = EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, CIPHER_TAG_BYTES, message->tag);
    return done;
}

/* Wraps. */

static bool run_on_wrap(const struct secret_key *kek, struct key_wrap *wrap, bool encrypts,
                        const uint8_t *input, uint8_t *output)
{
    uint8_t facts[2 + 2 * FINGERPRINT_BYTES] = {wrap->version, wrap->origin};
    memcpy(facts + 2, wrap->kek.bytes, FINGERPRINT_BYTES);
    memcpy(facts + 2 + FINGERPRINT_BYTES, wrap->key.bytes, FINGERPRINT_BYTES);
    struct message message = {.nonce = wrap->nonce,
                              .covered = {bytes_of_text(WRAP_LABEL), {facts, sizeof facts}},
                              .input = {input, SECRET_KEY_BYTES},
                              .tag = wrap->tag};
    message.output = output;
    EVP_CIPHER_CTX *context = new_context(kek, encrypts);
    bool done = context != NULL && run(context, &message);
    EVP_CIPHER_CTX_free(context);
    return done;
}

bool cipher_wrap(const struct secret_key *kek, const struct secret_key *key, struct key_wrap *wrap)
{
    random_fill(wrap->nonce, sizeof wrap->nonce);
    return run_on_wrap(kek, wrap, true, key->bytes, wrap->ciphertext);
}

bool cipher_unwrap(const struct secret_key *kek, const struct key_wrap *wrap,
                   struct secret_key *out)
{
    struct key_wrap copy = *wrap;
    return run_on_wrap(kek, &copy, false, copy.ciphertext, out->bytes);
}

/* Batches. */

void cipher_free(struct cipher *cipher)
{
    EVP_CIPHER_CTX_free(cipher->context);
    *cipher = (struct cipher){0};
}

void cipher_reserve(struct buffer *extensions)
{
    static const uint8_t blank[SEAL_BYTES];
    envelope_put_extension(extensions, EXTENSION_ENCRYPTION, (struct bytes){blank, sizeof blank});
}

static enum hr_status use_salt(struct cipher *cipher, const struct cipher_key *key,
                               const uint8_t *salt, bool encrypts, struct hr_error *err)
{
    cipher_free(cipher);
    memcpy(cipher->salt, salt, sizeof cipher->salt);
    struct secret_key subkey;
    if (cipher_derive(&key->key, (struct bytes){salt, CIPHER_SALT_BYTES}, SUBKEY_LABEL, &subkey))
        cipher->context = new_context(&subkey, encrypts);
    secret_key_wipe(&subkey);
    return cipher->context != NULL ? HR_OK : error_set(err, HR_IO, "OpenSSL cannot set up a key");
}

/* NULL unless it is the last extension. */
static uint8_t *seal_of(const struct envelope *envelope)
{
    struct bytes seal = envelope_find_extension(envelope, EXTENSION_ENCRYPTION);
    bool is_last = seal.size == SEAL_BYTES &&
                   seal.data + seal.size == envelope->extensions.data + envelope->extensions.size;
    return is_last ? (uint8_t *)seal.data : NULL;
}

static bool run_on_batch(struct cipher *cipher, const struct cipher_key *key,
                         const struct envelope *envelope, const uint8_t *input, uint8_t *output)
{
    /* The envelope's fixed part, with the log's identity in place of all before the body's size. */
    uint8_t facts[ENVELOPE_FIXED_BYTES + 3];
    envelope_encode_fixed(envelope, facts);
    store_u128(facts, key->cluster_id);
    store_u64(facts + 16, key->log_id);
    facts[ENVELOPE_FIXED_BYTES] = envelope->encoding;
    store_u16(facts + ENVELOPE_FIXED_BYTES + 1, envelope->flags);

    uint8_t *seal = seal_of(envelope);
    uint8_t nonce[CIPHER_NONCE_BYTES] = {0};
    memcpy(nonce, seal + NONCE_AT, 8);
    struct bytes extensions = {envelope->extensions.data,
                               envelope->extensions.size - CIPHER_TAG_BYTES};
    struct message message = {.nonce = nonce,
                              .covered = {{facts, sizeof facts}, extensions},
                              .input = {input, envelope->body_size},
                              .tag = seal + TAG_AT};
    message.output = output;
    return run(cipher->context, &message);
}

enum hr_status cipher_encrypt(struct cipher *cipher, const struct cipher_key *key,
                              struct envelope *envelope, uint8_t *body, struct hr_error *err)
{
    uint8_t *seal = seal_of(envelope);
    assert(seal != NULL);
    if (cipher->context == NULL) {
        uint8_t salt[CIPHER_SALT_BYTES];
        random_fill(salt, sizeof salt);
        enum hr_status status = use_salt(cipher, key, salt, true, err);
        if (status != HR_OK)
            return status;
    }
    memcpy(seal, cipher->salt, sizeof cipher->salt);
    store_u64(seal + NONCE_AT, cipher->next_nonce++);
    if (!run_on_batch(cipher, key, envelope, body, body))
        return error_set(err, HR_IO, "OpenSSL cannot encrypt a batch");
    envelope->body_checksum = checksum(body, envelope->body_size);
    return HR_OK;
}

enum hr_status cipher_decrypt(struct cipher *cipher, const struct cipher_key *key,
                              const struct envelope *envelope, const uint8_t *body, uint8_t *out,
                              struct hr_error *err)
{
    const uint8_t *seal = seal_of(envelope);
    if (seal == NULL)
        return HR_CANNOT_DECRYPT;
    if (cipher->context == NULL || memcmp(cipher->salt, seal, sizeof cipher->salt) != 0) {
        enum hr_status status = use_salt(cipher, key, seal, false, err);
        if (status != HR_OK)
            return status;
    }
    return run_on_batch(cipher, key, envelope, body, out) ? HR_OK : HR_CANNOT_DECRYPT;
}
