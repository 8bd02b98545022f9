"""Produce: what is stored, and the order of the replies."""

import pytest

from harness.batch import numbered
from harness.kafka_batch import CODECS, encode_batch


@pytest.mark.parametrize("codec", CODECS)
def test_a_batch_comes_back_byte_for_byte(kafka, events, codec):
    sent = [encode_batch(numbered(count, size=100), codec) for count in (1, 7, 2000)]
    assert [kafka.append(events, batch) for batch in sent] == [0, 1, 8]
    fetched = kafka.batches(events)
    assert [batch.base_offset for batch in fetched] == [0, 1, 8]
    assert [batch.data[16:] for batch in fetched] == [batch[16:] for batch in sent]
