"""Plays seeds of the model on every core, until the time or the seeds are used up or one fails."""

import argparse
import os
import secrets
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from contextlib import closing
from itertools import islice

from model.machine import Machine
from model.run import play

SEEDS_A_PROCESS = 25


def play_some(seeds: range) -> tuple[Counter, str | None]:
    tally = Counter()
    try:
        with closing(Machine()) as machine:
            for seed in seeds:
                play(machine, seed, tally)
                tally["seeds"] += 1
    except Exception:
        return tally, f"{traceback.format_exc()}in the seeds from {seeds.start} to {seeds[-1]}"
    return tally, None


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, help="default: 10, or as long as --seeds take")
    parser.add_argument("--seeds", type=int, help="how many")
    parser.add_argument("--first", type=int, help="the first seed (default: a random one)")
    arguments = parser.parse_args()
    first = secrets.randbits(40) if arguments.first is None else arguments.first
    end = first + (arguments.seeds or 10**9)
    minutes = arguments.minutes or (float("inf") if arguments.seeds else 10)
    starts = range(first, end, SEEDS_A_PROCESS)
    began, total, problem = time.monotonic(), Counter(), None
    print(f"From seed {first} on", flush=True)
    workers = len(os.sched_getaffinity(0)) + 1  # as a run often waits
    parts = (range(start, min(start + SEEDS_A_PROCESS, end)) for start in starts)
    with ProcessPoolExecutor(workers) as pool:
        running = {pool.submit(play_some, part) for part in islice(parts, workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for tally, failure in (each.result() for each in done):
                total, problem = total + tally, problem or failure
            if not problem and time.monotonic() - began < minutes * 60:
                running |= {pool.submit(play_some, part) for part in islice(parts, len(done))}
    for name, number in sorted(total.items()):
        print(f"{number:>14,}  {name}")
    print(problem or f"All passed in {time.monotonic() - began:.0f} s")
    return 1 if problem else 0


if __name__ == "__main__":
    sys.exit(main())
