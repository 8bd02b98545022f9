#include "broker/secrets.h"

#include <sodium.h>

#include "broker/scram.h"

/* OWASP's recommendation. A stored hash carries its own parameters, so these can change. */
#define ARGON2_PASSES 2
#define ARGON2_MEMORY_BYTES (19 * MIB)

/* The hashes leave pieces of their input in their dead frames, which reach no deeper than this. */
#define HASH_STACK_BYTES (16 * KIB)

enum hr_status secrets_init(struct secrets *secrets, bool keeps_verifiers, struct hr_error *err)
{
    secrets->keeps_verifiers = keeps_verifiers;
    pthread_mutex_init(&secrets->lock, NULL);
    if (sodium_init() < 0)
        return error_set(err, HR_IO, "libsodium cannot start");
    randombytes_buf(secrets->key, sizeof secrets->key);
    return HR_OK;
}

void secrets_destroy(struct secrets *secrets)
{
    sodium_memzero(secrets->key, sizeof secrets->key);
    pthread_mutex_destroy(&secrets->lock);
}

static enum hr_status password_check_length(struct bytes password, struct hr_error *err)
{
    if (password.size >= PASSWORD_BYTES_MIN && password.size <= PASSWORD_BYTES_MAX)
        return HR_OK;
    return error_set(err, HR_INVALID_PASSWORD, "a password is %d to %d bytes", PASSWORD_BYTES_MIN,
                     PASSWORD_BYTES_MAX);
}

/* The hash, with its salt, is part of the MAC, so a changed password finds nothing. */
static uint8_t *slot_of(struct secrets *secrets, const struct password_hash *hash,
                        struct bytes password, uint8_t mac[16])
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, secrets->key, sizeof secrets->key, 16);
    crypto_generichash_update(&state, (const uint8_t *)hash->text, strlen(hash->text) + 1);
    crypto_generichash_update(&state, password.data, password.size);
    crypto_generichash_final(&state, mac, 16);
    sodium_memzero(&state, sizeof state);
    sodium_stackzero(HASH_STACK_BYTES);
    return secrets->matched[load_u32(mac) % ARRAY_LENGTH(secrets->matched)];
}

static void remember(struct secrets *secrets, const struct password_hash *hash,
                     struct bytes password)
{
    uint8_t mac[16];
    uint8_t *slot = slot_of(secrets, hash, password, mac);
    pthread_mutex_lock(&secrets->lock);
    memcpy(slot, mac, sizeof mac);
    pthread_mutex_unlock(&secrets->lock);
}

bool password_is_remembered(struct secrets *secrets, const struct password_hash *hash,
                            struct bytes password)
{
    uint8_t mac[16];
    const uint8_t *slot = slot_of(secrets, hash, password, mac);
    pthread_mutex_lock(&secrets->lock);
    bool same = sodium_memcmp(slot, mac, sizeof mac) == 0;
    pthread_mutex_unlock(&secrets->lock);
    return same;
}

static bool derive(struct bytes password, struct password_hash *out)
{
    _Static_assert(sizeof out->text == crypto_pwhash_STRBYTES, "the hash's text must fit");
    bool is_made =
        crypto_pwhash_str_alg(out->text, (const char *)password.data, password.size, ARGON2_PASSES,
                              ARGON2_MEMORY_BYTES, crypto_pwhash_ALG_ARGON2ID13) == 0;
    sodium_stackzero(HASH_STACK_BYTES);
    return is_made;
}

bool password_lacks_verifier(const struct secrets *secrets, const struct password_hash *hash)
{
    return secrets->keeps_verifiers && hash->verifier.iterations == 0;
}

enum hr_status password_add_verifier(const struct secrets *secrets, struct bytes password,
                                     struct password_hash *hash, struct hr_error *err)
{
    if (!password_lacks_verifier(secrets, hash))
        return HR_OK;
    hash->verifier.iterations = SCRAM_ITERATIONS;
    randombytes_buf(hash->verifier.salt, sizeof hash->verifier.salt);
    bool is_made = scram_derive(password, &hash->verifier);
    sodium_stackzero(HASH_STACK_BYTES);
    return is_made ? HR_OK : error_no_memory(err);
}

enum hr_status password_hash(struct secrets *secrets, struct bytes password,
                             struct password_hash *out, struct hr_error *err)
{
    enum hr_status status = password_check_length(password, err);
    if (status != HR_OK)
        return status;
    *out = (struct password_hash){0};
    if (!derive(password, out))
        return error_no_memory(err);
    remember(secrets, out, password);
    return password_add_verifier(secrets, password, out, err);
}

bool password_matches(struct secrets *secrets, const struct password_hash *hash,
                      struct bytes password)
{
    if (password_check_length(password, NULL) != HR_OK)
        return false;
    if (hash->text[0] == '\0') {
        struct password_hash unused;
        derive(password, &unused);
        return false;
    }
    if (password_is_remembered(secrets, hash, password))
        return true;
    bool matches =
        crypto_pwhash_str_verify(hash->text, (const char *)password.data, password.size) == 0;
    sodium_stackzero(HASH_STACK_BYTES);
    if (matches)
        remember(secrets, hash, password);
    return matches;
}

struct secret_text secret_generate(void)
{
    uint8_t bits[32];
    struct secret_text secret;
    do { /* a leading dash would read as a flag on a command line */
        randombytes_buf(bits, sizeof bits);
        sodium_bin2base64(secret.text, sizeof secret.text, bits, sizeof bits,
                          sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    } while (secret.text[0] == '-');
    sodium_memzero(bits, sizeof bits);
    return secret;
}

void token_hash(struct bytes token, uint8_t out[TOKEN_HASH_BYTES])
{
    crypto_generichash(out, TOKEN_HASH_BYTES, token.data, token.size, NULL, 0);
    sodium_stackzero(HASH_STACK_BYTES);
}
