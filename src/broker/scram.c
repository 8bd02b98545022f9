#include "broker/scram.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

static const EVP_MD *digest_of(enum scram_hash hash)
{
    return hash == SCRAM_SHA_256 ? EVP_sha256() : EVP_sha512();
}

static bool sign(enum scram_hash hash, const uint8_t *key, struct bytes text, uint8_t *out)
{
    return HMAC(digest_of(hash), key, (int)scram_key_size(hash), text.data, text.size, out, NULL) !=
           NULL;
}

static bool stored_key_of(enum scram_hash hash, const uint8_t *client_key, uint8_t *out)
{
    return EVP_Digest(client_key, scram_key_size(hash), out, NULL, digest_of(hash), NULL) == 1;
}

bool scram_derive(struct bytes password, struct scram_verifier *verifier)
{
    uint8_t salted[SCRAM_KEY_BYTES_MAX];
    uint8_t client_key[SCRAM_KEY_BYTES_MAX];
    bool is_made = true;
    for (enum scram_hash hash = 0; is_made && hash < SCRAM_HASH_COUNT; hash++) {
        struct scram_keys *keys = &verifier->keys[hash];
        is_made = PKCS5_PBKDF2_HMAC((const char *)password.data, (int)password.size, verifier->salt,
                                    sizeof verifier->salt, (int)verifier->iterations,
                                    digest_of(hash), (int)scram_key_size(hash), salted) == 1 &&
                  sign(hash, salted, bytes_of_text("Client Key"), client_key) &&
                  stored_key_of(hash, client_key, keys->stored) &&
                  sign(hash, salted, bytes_of_text("Server Key"), keys->server);
    }
    explicit_bzero(salted, sizeof salted);
    explicit_bzero(client_key, sizeof client_key);
    return is_made;
}

bool scram_check(const struct scram_verifier *verifier, struct scram_proof *proof)
{
    const struct scram_keys *keys = &verifier->keys[proof->hash];
    size_t size = scram_key_size(proof->hash);
    uint8_t client_key[SCRAM_KEY_BYTES_MAX];
    uint8_t stored[SCRAM_KEY_BYTES_MAX];
    if (proof->proof.size != size ||
        !sign(proof->hash, keys->stored, proof->transcript, client_key))
        return false;
    for (size_t i = 0; i < size; i++)
        client_key[i] ^= proof->proof.data[i];
    bool matches = stored_key_of(proof->hash, client_key, stored) &&
                   CRYPTO_memcmp(stored, keys->stored, size) == 0 && verifier->iterations != 0;
    explicit_bzero(client_key, sizeof client_key);
    return matches && sign(proof->hash, keys->server, proof->transcript, proof->signature);
}

bool scram_decoy_salt(uint64_t secret, struct bytes name, uint8_t out[SCRAM_SALT_BYTES])
{
    uint8_t key[SCRAM_KEY_BYTES_MAX] = "\0\0\0\0\0\0\0\0headrace/decoy-salt/v1";
    uint8_t mac[SCRAM_KEY_BYTES_MAX];
    store_u64(key, secret);
    if (!sign(SCRAM_SHA_256, key, name, mac))
        return false;
    memcpy(out, mac, SCRAM_SALT_BYTES);
    return true;
}
