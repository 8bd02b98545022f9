"""One seed: a new server's life of work, faults and restarts."""

import errno
import random
from collections import Counter
from collections.abc import Sequence

from harness import KIB, keys
from model.machine import Machine
from model.work import PLAIN, SECRET, Work

RESTARTS, STEPS = 3, 14
FREE_BYTES_MIN = 256 * KIB
HISTORY_SHOWN = 400

WRITE, SYNC, SYNC_DIR, NAME, READ = 1, 2, 4, 8, 16  # as enum sim_call
PLACES = "*", "*", "*", "catalog", "journal", "logs/", ".segment"


class ModelError(Exception):
    pass


class Run:
    def __init__(self, machine: Machine, seed: int, tally: Counter):
        self.machine, self.dice, self.tally = machine, random.Random(seed), tally
        self.work = Work(machine, self.dice, tally)
        self.has_lost_power = False  # with something unsynced

    def _configure(self) -> None:
        choice = self.dice.choice
        settings = {
            "threads": choice((1, 2, 3)),
            "encryption.key": keys.text(keys.key(1)),
            "encryption.enabled": choice(("false", "false", "true")),
            "storage.sync_interval": choice(("1ms", "10ms", "1s")),
            "storage.max_open_files": choice((8, 512)),
            "storage.max_unsynced": choice(("1MiB", "2GiB")),
            "storage.max_cached": choice(("64KiB", "1GiB")),
            "storage.min_free": FREE_BYTES_MIN,
            "retention.interval": "10ms",
            "sessions.timeout": "1h",
            "kafka.scram": "false",
            "kafka.auto_create_topics": "false",
        }
        self.machine.configure(settings)

    def _inject(self) -> bool:
        """Returns whether the server must be whole again once the fault has passed."""
        dice, do = self.dice, self.machine.do
        place, skip = dice.choice(PLACES), int(dice.expovariate(1 / 6))
        faults = "death", "allocation", "allocation", "full disk", "read", "write", "sync"
        self.tally[f"faults: {(fault := dice.choice(faults))}"] += 1
        if fault == "death":
            do("die-after", dice.randrange(100))
        elif fault == "allocation":
            do("fail-allocations", dice.randrange(300), dice.choice((1, 1, 1, 5, 100)))
        elif fault == "full disk":
            do("leave-free", dice.choice((0, 3000, 50_000, FREE_BYTES_MIN + 3000)))
        elif fault == "read":
            self.machine.evict()
            do("fail-call", READ, place, skip, errno.EIO)
        else:
            calls = (WRITE, WRITE, NAME) if fault == "write" else (SYNC, SYNC, SYNC_DIR)
            do("fail-call", dice.choice(calls), place, skip, dice.choice((errno.EIO, errno.ENOSPC)))
        self.work.has_failed_write |= fault == "write"
        self.work.has_failed_sync |= fault == "sync"
        return fault not in ("death", "sync")

    def _steps(self) -> None:
        for _ in range(self.dice.randint(1, 2 * STEPS)):
            self.work.step()

    def _serve(self) -> None:
        """Until a fault that lasts, or a few that pass."""
        for _ in range(2):
            if self.dice.random() < 0.2:
                self.machine.do("shorten-writes")
            self._steps()
            self.work.has_fault = True
            passes = self._inject()
            self._steps()
            if not passes or self.dice.random() < 0.3:
                return
            self.machine.do("heal")
            self.work.hang_up()
            self.work.has_fault = False
        self._steps()

    def _end(self, is_running: bool = True) -> None:
        ending = self.dice.choice(["kill", "power loss", "power loss"] + ["stop"] * is_running)
        self.tally[f"endings: {ending}"] += 1
        if ending != "stop":
            self.machine.do("die-after", 0)
        self.work.hang_up()  # or the server's threads would wait for its clients before they end
        if ending == "stop":
            is_clean, why = self.machine.attempt("stop")
            assert is_clean or self.work.is_troubled, f"a stop failed: {why}"
        self.machine.do("kill")
        if ending == "power loss" or (ending == "stop" and self.dice.random() < 0.5):
            self.machine.do("lose-power", self.dice.getrandbits(31))
            self.has_lost_power |= ending != "stop" or not is_clean

    def _restart(self) -> None:
        self._end()
        self._configure()
        while self.dice.random() < 0.3:
            self.work.has_fault = True
            self._inject()
            self._end(self.machine.attempt("start")[0])
        assert self.work.has_failed_sync or not self.machine.has_logged("damaged"), (
            "there is damage"
        )
        may_have_lost = self.has_lost_power or self.work.has_failed_sync
        self.has_lost_power = False
        self.work.has_fault = self.work.has_failed_write = self.work.has_failed_sync = False
        self.machine.start()
        self.work.audit(may_have_lost)

    def play(self, bug: Sequence[str]) -> None:
        self.machine.renew()
        self._configure()
        self.machine.start()
        self.work.found()
        if bug:
            self.machine.do(*bug)
        for _ in range(RESTARTS):
            self._serve()
            self._restart()
        assert not self.machine.has_logged("damaged"), "there is damage"
        assert self.machine.do("holds", SECRET) == "n", (
            "an encrypted message is on the disk as text"
        )
        self.tally["runs with plain text on the disk"] += self.machine.do("holds", PLAIN) == "y"
        for topic in self.work.topics:
            self.tally[f"topics that shrank by: {topic.rules.cleanup}"] += topic.has_shrunk


def play(machine: Machine, seed: int, tally: Counter, bug: Sequence[str] = ()) -> None:
    """`bug` is a command that plants one. A seed does not fix the order of the server's threads."""
    run = Run(machine, seed, tally)
    try:
        run.play(bug)
    except Exception as error:
        machine.note(f"HEADRACE_TEST_SEED={seed}: {error!r}")
        raise ModelError("\n".join(machine.history[-HISTORY_SHOWN:])) from error
    finally:
        run.work.hang_up()
