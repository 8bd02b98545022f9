"""What clients do, at random, and how each answer goes into the ledger."""

import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from harness import keys, wire
from harness.barriers import Barrier, Cut
from harness.client import RefusedError
from harness.kafka_client import EARLIEST, Code
from harness.protocol import Status
from harness.wire import Group, TopicPath
from model import doors
from model.doors import IGGY_GROUP, KAFKA_GROUP, SINGLE, Door, KafkaError, Page
from model.ledger import BATCH_BYTES_MAX, Batch, Entry, Partition, Rules, Topic
from model.machine import Machine

GUEST = "guest", "guest's password"
VAULT, SECRET, PLAIN = "vault", "for-the-vault-alone", "for-anyone"
STREAMS = "kafka", "shop", VAULT
TOPICS_MAX = PARTITIONS_MAX = 3
KEYS = 5

# What a fault may make a client hear. Of these only a full disk says that nothing happened.
FAULTS = {
    RefusedError: {Status.ERROR, Status.DISK_FULL, Status.IO_ERROR},
    KafkaError: {Code.KAFKA_STORAGE_ERROR, Code.COORDINATOR_NOT_AVAILABLE},
}
DAMAGE = {
    RefusedError: {Status.CANNOT_READ, Status.OUTCOME_UNKNOWN},
    KafkaError: {Code.CORRUPT_MESSAGE},
}
DENIALS = {RefusedError: {Status.UNAUTHORIZED}, KafkaError: {Code.TOPIC_AUTHORIZATION_FAILED}}
BAD_BATCHES = {
    RefusedError: {Status.INVALID_FORMAT, Status.MESSAGE_CHECKSUM, Status.KEY_REQUIRED},
    KafkaError: {Code.CORRUPT_MESSAGE, Code.INVALID_RECORD},
}


def _is_among(error: Exception, codes: dict[type, set[int]]) -> bool:
    code = error.status if isinstance(error, RefusedError) else error.args[0]
    return code in codes.get(type(error), ())


class Work:
    def __init__(self, machine: Machine, dice: random.Random, tally: Counter):
        self.machine, self.dice, self.tally = machine, dice, tally
        self.has_fault = False
        self.has_failed_write = False  # which may leave a partition read-only, if the log says so
        self.has_failed_sync = False  # so the kernel may have dropped what was to be synced
        self.topics: list[Topic] = []
        self.cuts: list[Cut] = []
        self.guest_may_send: bool | None = False
        kinds = doors.Iggy, doors.Kafka, doors.Http
        self.doors = self.iggy, self.kafka, self.http = [kind(machine, dice) for kind in kinds]
        self.guests = [kind(machine, dice, GUEST) for kind in kinds]
        self.members = [doors.Iggy(machine, dice) for _ in range(2)]
        kinds = doors.NumberedIggy, doors.IggySession, doors.IdempotentKafka
        self.writers = self.doors + [kind(machine, dice) for kind in kinds]
        self._numbers = count()
        self._keys = [b"key %d" % next(self._numbers) for _ in range(KEYS)]

    @property
    def is_troubled(self) -> bool:
        """Whether a request may fail."""
        return self.has_fault or (self.has_failed_write and self.machine.has_logged("is read-only"))

    def found(self) -> None:
        for name in STREAMS:
            key = {"encryption_key": keys.raw(keys.key(2))} if name == VAULT else {}
            self.iggy.link.create_stream(name, **key)
        self.iggy.link.create_user(*GUEST, wire.permissions("poll"))

    def hang_up(self) -> None:
        for door in self.writers + self.guests + self.members:
            door.hang_up()

    @contextmanager
    def _through(self, door: Door, what: str) -> Iterator[None]:
        """Ends the block if a fault is behind a failure."""
        self.machine.note(f"{door}: {what}")
        try:
            yield
        except (ConnectionError, RefusedError, KafkaError) as error:
            self.machine.note(f"  {error!r}")
            is_fault = isinstance(error, ConnectionError) or _is_among(error, FAULTS)
            is_fault = is_fault or (self.has_failed_sync and _is_among(error, DAMAGE))
            if not (self.is_troubled and is_fault):
                raise
            self.tally["requests failed"] += 1
            door.hang_up()

    def step(self) -> None:
        settled = [topic for topic in self.topics if not topic.unsettled]
        if len(self.topics) < TOPICS_MAX and (not settled or self.dice.random() < 0.2):
            self.create()
        elif settled:
            weights = {self.send: 45, self.read: 12, self.commit: 10, self.consume: 6}
            weights |= {self.consume_in_group: 4, self.send_badly: 4, self.send_as_guest: 3}
            weights |= {self.flush: 3, self.trim: 3, self.cut: 3, self.change: 3}
            (action,) = self.dice.choices(list(weights), list(weights.values()))
            self.tally[action.__name__.replace("_", " ")] += 1
            action(self.dice.choice(self.dice.choice(settled).partitions))

    # Writing.

    def _entry(self, topic: Topic, size: int) -> Entry:
        slot, number = self.dice.randrange(KEYS), next(self._numbers)
        is_compacted = topic.rules.cleanup == "compact"
        key = self._keys[slot] if is_compacted or self.dice.random() < 0.3 else None
        if is_compacted and self.dice.random() < 0.1:
            self._keys[slot] = b"key %d" % number  # so that no two tombstones are equal
            return Entry(key, None)
        label = f"{SECRET if topic.path.stream == VAULT else PLAIN} {number} "
        return Entry(key, label.encode() + self.dice.randbytes(size))

    def _entries(self, topic: Topic) -> list[Entry]:
        """Large ones pass the journal by, go out by sendfile, and fill segments."""
        is_large = self.dice.random() < (0.4 if topic.rules.cleanup == "size" else 0.04)
        length = self.dice.randint(1, 4)
        most = BATCH_BYTES_MAX * 9 // 10 // length if is_large else 600
        return [self._entry(topic, self.dice.randint(most // 4, most)) for _ in range(length)]

    def _next_batch(self, door: Door, to: Partition) -> Batch:
        """An idempotent producer retries what is unanswered, and here some other batches too."""
        last = to.last_batches.get(door)
        if last and (not last.is_acknowledged or self.dice.random() < 0.2):
            self.tally["retries"] += 1
            return to.offer_again(last)
        return to.offer(self._entries(to.topic))

    def _abandons(self, door: Door, topic: Topic) -> bool:
        if self.dice.random() >= 0.06:
            return False
        self.machine.note(f"{door} hangs up")
        self.tally["connections dropped"] += 1
        topic.has_strays = True
        door.hang_up()
        return True

    def _finish_send(self, door: Door, to: Partition, batch: Batch) -> None:
        try:
            base = door.finish_send()
        except RefusedError as error:
            if error.status == Status.DISK_FULL and not door.is_idempotent:
                to.refuse(batch)
            raise
        self.machine.note(f"  at {base}")
        to.acknowledge(batch, base)

    def send(self, to: Partition) -> None:
        begun = []
        for door in self.dice.sample(self.writers, self.dice.choice((1, 1, 2, 3))):
            batch = self._next_batch(door, to)
            with self._through(door, f"send {batch.entries} to {to}"):
                try:
                    door.begin_send(to, batch)
                finally:
                    if batch.ticket is not None:
                        to.last_batches[door] = batch
                if not self._abandons(door, to.topic):
                    begun.append((door, batch))
        for door, batch in begun:
            with self._through(door, "hear"):
                self._finish_send(door, to, batch)

    def _send_in_vain(self, door, to: Partition, entries, codes, is_spoilt: bool = False) -> None:
        batch = to.offer(entries)
        to.refuse(batch)
        with self._through(door, f"send {entries} to {to}, in vain"):
            try:
                door.begin_send(to, batch, is_spoilt)
                raise AssertionError(f"what must be refused is stored at {door.finish_send()}")
            except (RefusedError, KafkaError) as error:
                if not _is_among(error, codes):
                    raise

    def send_badly(self, to: Partition) -> None:
        entries = self._entries(to.topic)
        lacks_key = to.rules.cleanup == "compact" and self.dice.random() < 0.5
        entries += [Entry(None, b"no key %d" % next(self._numbers))] * lacks_key
        self._send_in_vain(self.dice.choice(self.doors), to, entries, BAD_BATCHES, not lacks_key)

    def send_as_guest(self, to: Partition) -> None:
        door = self.dice.choice(self.guests)
        if self.guest_may_send is None or self.dice.random() < 0.3:
            may_send, self.guest_may_send = self.dice.random() < 0.4, None
            with self._through(self.iggy, f"let the guest send: {may_send}"):
                rights = wire.permissions("poll", *["send"] * may_send)
                self.iggy.link.update_permissions(GUEST[0], rights)
                self.guest_may_send = may_send
        if self.guest_may_send:
            batch = to.offer(self._entries(to.topic))
            with self._through(door, f"send {batch.entries} to {to}"):
                door.begin_send(to, batch)
                self._finish_send(door, to, batch)
        elif self.guest_may_send is not None:
            self._send_in_vain(door, to, self._entries(to.topic), DENIALS)

    def flush(self, at: Partition) -> None:
        with self._through(self.iggy, f"flush {at}"):
            self.iggy.link.flush(at.topic.path, at.number)
            at.safe = at.end

    def trim(self, at: Partition) -> None:
        if at.rules.cleanup == "compact":
            return
        offset = self.dice.randint(0, at.end)
        at.trimmable = max(at.trimmable, offset)
        with self._through(self.kafka, f"trim {at} to {offset}"):
            self.kafka.trim(at, offset)
            at.start = max(at.start, offset)

    # Reading.

    def _observe(self, at: Partition, first: int, page: Page) -> None:
        seen, reached = page
        self.machine.note(f"  {list(seen)}, to {reached}")
        self.tally["messages read"] += len(seen)
        at.observe(seen, first, at.end if reached is None else reached)

    def read(self, at: Partition) -> None:
        door, offset = self.dice.choice(self.doors), self.dice.randint(0, at.end)
        if self.dice.random() < 0.3:
            self.machine.evict()
        with self._through(door, f"read {at} from {offset}"):
            self._observe(at, offset, door.read(at, offset, self.dice.choice((1, 5, 1000))))

    def commit(self, at: Partition) -> None:
        door = self.dice.choice(self.doors)
        position = at.positions[door.consumer]
        with self._through(door, f"get its position in {at}"):
            position.observe(door.committed(at))
        if at.end == 0:
            return
        offset = self.dice.randint(max(at.end - 5, 1), at.end)
        position.offer([offset])
        with self._through(door, f"commit {offset} in {at}"):
            door.begin_commit(at, offset)
            if self._abandons(door, at.topic):
                position.offer([offset], is_abandoned=True)
            else:
                door.finish_commit()
                position.acknowledge([offset], at.rules.has_persisted_offsets)

    def _consume(self, door: Door, at: Partition, name: str, *consumer: Group) -> None:
        position = at.positions[name]
        try:
            seen, reached = page = door.consume(at, self.dice.randint(1, 8), *consumer)
        except (ConnectionError, RefusedError):
            position.offer(range(min(position.possible), at.most_end + 1))
            raise
        starts = [each for each in position.possible if not seen or each <= min(seen)]
        assert starts, f"a consumer is given {list(seen)} again"
        self._observe(at, max(starts), page)
        if reached is not None:
            position.acknowledge(at.equivalents(reached), at.rules.has_persisted_offsets)

    def consume(self, at: Partition) -> None:
        door = self.dice.choice((self.iggy, self.http))
        with self._through(door, f"consume {at}"):
            self._consume(door, at, SINGLE)

    def consume_in_group(self, at: Partition) -> None:
        """Its members come and go, and each goes on where the last has stopped."""
        door, other = self.dice.sample(self.members, 2)
        if self.dice.random() < 0.5:
            other.hang_up()
        with self._through(door, f"consume {at} in the group"):
            if door.join(at):
                self._consume(door, at, IGGY_GROUP, Group(IGGY_GROUP))

    # The catalog and cuts.

    def create(self) -> None:
        names = {str(n) for n in range(TOPICS_MAX)} - {t.path.topic[1:] for t in self.topics}
        path = TopicPath(self.dice.choice(STREAMS), f"t{min(names)}")
        cleanup = self.dice.choice(("none", "none", "age", "size", "compact", "compact"))
        rules = Rules(self.dice.random() < 0.5, self.dice.random() < 0.5, cleanup)
        self.topics.append(topic := Topic(path, rules, self.dice.randint(1, 2)))
        topic.unsettled = "create"
        with self._through(
            door := self.dice.choice((self.iggy, self.http)), f"create {path} {rules}"
        ):
            door.create(topic)
            topic.unsettled = None

    def change(self, at: Partition) -> None:
        topic, change = at.topic, self.dice.choice(("delete", "purge", "grow"))
        is_possible = {
            "delete": not topic.has_strays,
            "purge": not topic.has_strays and at.safe > 0,  # or its effect could not be told
            "grow": len(topic.partitions) < PARTITIONS_MAX,
        }
        if is_possible[change]:
            topic.unsettled = change
            door = self.dice.choice([each for each in self.doors if hasattr(each, change)])
            with self._through(door, f"{change} {topic.path}"):
                getattr(door, change)(topic)
                self._settle(topic, True)

    def _settle(self, topic: Topic, has_happened: bool) -> None:
        change, topic.unsettled = topic.unsettled, None
        if change == ("delete" if has_happened else "create"):
            self.topics.remove(topic)
        elif has_happened and change != "create":
            getattr(topic, change)()

    def cut(self, _: Partition) -> None:
        topics = [topic for topic in self.topics if not topic.unsettled]
        with self._through(self.iggy, "cut"):
            cut = Barrier(self.iggy.link).define(*(topic.path for topic in topics)).trigger()
            self.machine.note(f"  {cut}")
            assert not self.cuts or cut.epoch > self.cuts[-1].epoch, "an epoch is used again"
            assert self.is_troubled or not cut.is_partial, "a cut is partial for no reason"
            self.cuts.append(cut)
            for at in (each for topic in topics for each in topic.partitions if not cut.is_partial):
                offset = cut.offsets[at.topic.kafka_name, at.number]
                assert at.end <= offset <= at.most_end, f"a cut has {offset} for {at}"
                at.end = at.safe = offset

    # After a restart.

    def _settle_by_looking(self, topic: Topic) -> None:
        found = self.iggy.link.topic(topic.path)
        if topic.unsettled in ("create", "delete"):
            self._settle(topic, (found is not None) == (topic.unsettled == "create"))
        elif topic.unsettled == "grow":
            self._settle(topic, found.partition_count > len(topic.partitions))
        else:
            self._settle(topic, not any(self.kafka.find(each) for each in topic.partitions))

    def _audit_partition(self, at: Partition, may_have_lost: bool) -> None:
        door, seen, offset = self.dice.choice(self.doors), {}, 0
        start, end = self.kafka.find(at, EARLIEST), self.kafka.find(at)
        while offset is not None and offset < end:
            page, offset = door.read(at, offset, 1000)
            seen |= page
        self.machine.note(f"{door}: {at} goes from {start} to {end}, with {list(seen)}")
        self.tally["messages read"] += len(seen)
        at.recover(seen, start, end, may_have_lost)
        asks = {SINGLE: self.iggy.committed, IGGY_GROUP: self.iggy.committed_by_group}
        for name, ask in (asks | {KAFKA_GROUP: self.kafka.committed}).items():
            at.positions[name].recover(ask(at), end, may_have_lost)

    def audit(self, may_have_lost: bool) -> None:
        for topic in [each for each in self.topics if each.unsettled]:
            self._settle_by_looking(topic)
        listed = {(s, t.name): t.partition_count for s in STREAMS for t in self.iggy.link.topics(s)}
        listed.pop(("kafka", "__barrier_state"), None)
        assert listed == {t.path: len(t.partitions) for t in self.topics}, f"there are {listed}"
        for topic in self.topics:
            topic.has_strays = False
            for partition in topic.partitions:
                self._audit_partition(partition, may_have_lost)
        kept = Barrier(self.iggy.link).cuts() if self.cuts else []
        assert all(cut in kept for cut in self.cuts), f"of the cuts there are only {kept}"
