/* SCRAM's tokens and arithmetic together, against the example in RFC 7677. */
#include "rig/check.h"

#include "base/base64.h"
#include "broker/scram.h"
#include "wire/kafka/sasl.h"

#define CLIENT_NONCE "rOprNGfwEbeRWgbNEkqO"
#define SERVER_NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define SALT "W22ZaJ0SNY7soEsUEjb6gQ=="
#define CLIENT_FIRST "n,,n=user,r=" CLIENT_NONCE
#define CLIENT_LAST \
    "c=biws,r=" CLIENT_NONCE SERVER_NONCE ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="

static void assert_text(struct bytes actual, const char *expected)
{
    assert_int_equal(actual.size, strlen(expected));
    assert_memory_equal(actual.data, expected, actual.size);
}

static struct scram_verifier verifier_of(const char *password)
{
    struct scram_verifier verifier = {.iterations = 4096};
    size_t size = 0;
    assert_true(base64_decode(bytes_of_text(SALT), BASE64_STANDARD, verifier.salt,
                              sizeof verifier.salt, &size));
    assert_true(scram_derive(bytes_of_text(password), &verifier));
    return verifier;
}

/* Up to the proof, which it leaves unchecked. */
static bool converse(struct scram_exchange *exchange, const struct scram_verifier *verifier,
                     struct bytes first, struct bytes last, struct scram_proof *out)
{
    struct bytes challenge;
    if (scram_read_first(exchange, first, NULL) != HR_OK)
        return false;
    assert_int_equal(scram_write_first(exchange, bytes_of_text(SERVER_NONCE),
                                       (struct bytes){verifier->salt, sizeof verifier->salt},
                                       verifier->iterations, &challenge, NULL),
                     HR_OK);
    if (bytes_equal(first, bytes_of_text(CLIENT_FIRST)))
        assert_text(challenge, "r=" CLIENT_NONCE SERVER_NONCE ",s=" SALT ",i=4096");
    if (scram_read_last(exchange, last, NULL) != HR_OK)
        return false;
    *out = (struct scram_proof){.hash = SCRAM_SHA_256,
                                .transcript = buffer_bytes(&exchange->transcript),
                                .proof = {exchange->proof, exchange->proof_size}};
    return true;
}

static bool logs_in(const struct scram_verifier *verifier, struct bytes first, struct bytes last)
{
    struct scram_exchange exchange = {0};
    struct scram_proof proof;
    bool is_in =
        converse(&exchange, verifier, first, last, &proof) && scram_check(verifier, &proof);
    scram_exchange_free(&exchange);
    return is_in;
}

static void the_example_of_rfc_7677(void **state)
{
    (void)state;
    struct scram_verifier verifier = verifier_of("pencil");
    struct scram_exchange exchange = {0};
    struct scram_proof proof = {0};
    assert_true(converse(&exchange, &verifier, bytes_of_text(CLIENT_FIRST),
                         bytes_of_text(CLIENT_LAST), &proof));
    assert_text(buffer_bytes(&exchange.username), "user");
    assert_true(scram_check(&verifier, &proof));

    struct buffer token = {0};
    scram_write_last((struct bytes){proof.signature, scram_key_size(proof.hash)}, &token);
    assert_text(buffer_bytes(&token), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
    buffer_free(&token);

    struct scram_verifier other = verifier_of("pencil ");
    assert_false(scram_check(&other, &proof));
    assert_false(scram_check(&(struct scram_verifier){0}, &proof));
    proof.hash = SCRAM_SHA_512;
    assert_false(scram_check(&verifier, &proof));
    scram_exchange_free(&exchange);
}

static void no_token_may_be_cut_or_have_a_bit_changed(void **state)
{
    (void)state;
    struct scram_verifier verifier = verifier_of("pencil");
    uint8_t first[] = CLIENT_FIRST;
    uint8_t last[] = CLIENT_LAST;
    uint8_t *texts[] = {first, last};
    struct bytes tokens[] = {{first, sizeof first - 1}, {last, sizeof last - 1}};
    for (size_t which = 0; which < ARRAY_LENGTH(tokens); which++) {
        size_t size = tokens[which].size;
        for (size_t bit = 0; bit < size * 8; bit++) {
            texts[which][bit / 8] ^= (uint8_t)(1U << bit % 8);
            assert_false(logs_in(&verifier, tokens[0], tokens[1]));
            texts[which][bit / 8] ^= (uint8_t)(1U << bit % 8);
        }
        for (tokens[which].size = 0; tokens[which].size < size; tokens[which].size++)
            assert_false(logs_in(&verifier, tokens[0], tokens[1]));
        assert_true(logs_in(&verifier, tokens[0], tokens[1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_example_of_rfc_7677),
        cmocka_unit_test(no_token_may_be_cut_or_have_a_bit_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
