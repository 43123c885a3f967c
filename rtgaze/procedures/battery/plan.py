"""Which tasks a participant does, how often and in what order."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rtgaze.core.errors import RtgazeError
from rtgaze.procedures.scene import Pixels

# A trial is one pass through a task's stimuli or, in free viewing, one picture.
FULL = {"fixation": 10, "zones": 10, "viewing": 16, "pursuit": 10, "blinks": 10}
SHORT = {"fixation": 1, "zones": 1, "viewing": 4, "pursuit": 1, "blinks": 1}
MAX_TRIALS = 200


@dataclass(frozen=True)
class Plan:
    """`trials` counts each task's, in the order of the tasks. The seed decides all other orders and delays."""

    trials: Mapping[str, int]
    blocks: int
    seed: int
    pictures: Mapping[str, Pixels] = field(default_factory=dict)

    def numbers(self, task: str, block: int) -> range:
        """The task's trials in a block, both counted from 1. The first block takes an odd one."""
        first, last = (-(-self.trials[task] * done // self.blocks) for done in (block - 1, block))
        return range(first + 1, last + 1)


def choose_tasks(text: str, defaults: Mapping[str, int]) -> dict[str, int]:
    """From a list such as `fixation=4,zones`."""
    chosen = {}
    for entry in filter(None, re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", text.casefold()))):
        task, _, count = entry.partition("=")
        if task not in defaults:
            raise RtgazeError(f"There is no task {task!r}. Choose from {', '.join(defaults)}.")
        if count and not (count.isdecimal() and len(count) < 9 and 1 <= int(count) <= MAX_TRIALS):
            raise RtgazeError(f"{task} is to have {count!r} trials. Give a number from 1 to {MAX_TRIALS}.")
        chosen[task] = int(count or defaults[task])
    if not chosen:
        raise RtgazeError(f"--tasks names none. Choose from {', '.join(defaults)}.")
    return {task: chosen[task] for task in defaults if task in chosen}


def latin_order(tasks: Sequence[str], participant: str) -> list[str]:
    """A row of a balanced Latin square (Williams 1949), picked by the last number in the participant's name.

    Any run of as many numbers as tasks, from 1, puts each task in each place once. Twice as many also put
    each task after each other one equally often. A name without a number gets an arbitrary, fixed row.
    """
    numbers = re.findall(r"\d+", participant)
    row = int(numbers[-1]) - 1 if numbers else zlib.crc32(participant.encode())
    size = len(tasks)
    order = [tasks[(row + (place + 1) // 2 * (1 if place % 2 else -1)) % size] for place in range(size)]
    return order[::-1] if size % 2 and row // size % 2 else order
