"""Personal access tokens."""

from harness.client import evicted, refused
from harness.protocol import U64_MAX, Reason, Status
from harness.waiting import now_us, wait_until

HOUR_US = 3600 * 1_000_000
TOKENS_MAX = 100


def test_a_token_logs_in_as_its_owner_with_the_owners_rights(server, client):
    user = client.create_user("alice", "secret")
    token = server.login("alice", "secret").create_token("laptop")

    alice = server.login(token)

    assert alice.me().user_id == user.id
    with refused(Status.UNAUTHORIZED):
        alice.streams()


def test_tokens_are_listed_with_their_expiry(client):
    before = now_us()
    client.create_token("zero", 0)
    client.create_token("most", U64_MAX)
    client.create_token("hour", HOUR_US)

    tokens = client.tokens()

    assert before + HOUR_US <= tokens.pop("hour") <= now_us() + HOUR_US
    assert tokens == {"zero": 0, "most": 0}


def test_a_lifetime_that_overflows_the_clock_does_not_wrap_into_the_past(server, client):
    assert server.login(client.create_token("ages", U64_MAX - 1)).me().user_id == 0


def test_names_are_unique_within_a_user(server, client):
    client.create_user("alice", "secret")
    alice = server.login("alice", "secret")

    assert client.create_token("laptop") != alice.create_token("laptop")
    with refused(Status.TOKEN_EXISTS):
        alice.create_token("laptop")
    alice.delete_token("laptop")
    with refused(Status.NOT_FOUND):
        alice.delete_token("laptop")

    assert (alice.tokens(), client.tokens()) == ({}, {"laptop": 0})


def test_wrong_deleted_and_expired_tokens_are_evicted(server, client):
    good, deleted = client.create_token("good", HOUR_US), client.create_token("deleted")
    server.login(deleted)
    client.delete_token("deleted")
    expired = client.create_token("expired", 1000)
    expiry = now_us() + 1000
    wait_until(lambda: now_us() > expiry, "the token to expire")

    for token in deleted, expired, good[:-1], good + "x", "x":
        with evicted(Reason.BAD_TOKEN):
            server.login(token)
    assert server.login(good).me().user_id == 0


def test_a_user_holds_a_limited_number_of_tokens(client):
    for number in range(TOKENS_MAX):
        client.create_token(f"token {number}")

    with refused(Status.TOO_MANY_TOKENS):
        client.create_token("one more")
    client.delete_token("token 0")
    client.create_token("one more")

    assert len(client.tokens()) == TOKENS_MAX
