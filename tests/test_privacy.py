"""What a default report may show of a word and of a thread's label."""

import random
import string

import pytest

from ghc_common.privacy import HIDDEN_WORD, Privacy, public_label, reads_as_text

OLD_POINTER = (0x7F3A9C81E2D0).to_bytes(8, "little")


def overrun(text, old=bytes(8), order="little"):
    return int.from_bytes(text + old[len(text) :], order)


def test_a_string_that_ends_anywhere_in_a_word_is_text():
    chance = random.Random(1)
    for _ in range(300):
        secret = "".join(chance.sample(string.ascii_letters + string.digits + string.punctuation, 8)).encode()
        assert all(reads_as_text(overrun(secret[:size])) for size in range(3, 9)), secret
        assert all(reads_as_text(overrun(secret[:size], order="big")) for size in range(3, 9)), secret
        assert all(reads_as_text(overrun(secret[:size] + b"\0", OLD_POINTER)) for size in (2, 3, 4, 7)), (
            secret
        )
        assert all(reads_as_text(overrun(secret[:size], OLD_POINTER)) for size in range(5, 9)), secret


@pytest.mark.parametrize("data", ["pässwö".encode(), "пароль".encode()[1:9], "pass".encode("utf-16-le")])
def test_other_encodings_are_text(data):
    assert reads_as_text(overrun(data))


@pytest.mark.parametrize(
    "word",
    [
        0,
        0x10,
        0x3039,
        0xDEAD0000,
        0xDEADBEEF,
        0x12345678,
        0x4141414141414141,
        0x4141414141414151,
        0x414141,
        -8,
    ],
)
def test_ordinary_bad_addresses_are_shown(word):
    assert Privacy().word(word) == hex(word)


def test_few_addresses_of_freed_memory_pass_for_text():
    chance = random.Random(1)
    addresses = [chance.randrange(0x7F00 << 32, 0x8000 << 32, 16) for _ in range(10_000)]
    assert sum(map(reads_as_text, addresses)) < 100


def test_what_is_computed_from_text_is_hidden_with_it():
    secret = overrun(b"abc")
    assert Privacy().word(secret + 0x9E, secret) == HIDDEN_WORD
    assert Privacy(values=True).word(secret) == Privacy(is_address=lambda _: True).word(secret) == "0x636261"


@pytest.mark.parametrize(
    "label",
    [
        "depositor",
        "IOManager on cap 0",
        "db-worker-12",
        "Main.reaper",
        "concurrently (left)",
        "worker #3",
        "Café",
    ],
)
def test_plain_labels_are_kept(label):
    assert public_label(label) == label


@pytest.mark.parametrize(
    ("label", "shown"),
    [
        ("Warp 127.0.0.1:54321", "Warp <hidden>"),
        ("Warp HTTP/1.1 [2001:db8::1]:443", "Warp <hidden>"),
        ("dead:beef::1", "<hidden>"),
        ("client:10.0.0.1", "client:<hidden>"),
        ("ip-10-0-0-1", "ip-<hidden>"),
        ("mail to ann-lee@example.com", "mail to <hidden>"),
        ("session-550e8400-e29b-41d4-a716-446655440000", "session-<hidden>"),
        ("order 48213", "order <hidden>"),
        ("user=ann", "user=<hidden>"),
        ("GET /accounts/ann?key=1", "GET <hidden>"),
        ("poll db.example.com", "poll <hidden>"),
        ("token xKqPzRtLmWvB", "token <hidden>"),
    ],
)
def test_addresses_and_identifiers_in_labels_are_hidden(label, shown):
    assert Privacy().label(label) == shown
    assert Privacy(values=True).label(label) == label
