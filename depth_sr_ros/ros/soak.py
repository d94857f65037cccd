"""A long live run in which one fault follows another."""

from __future__ import annotations

import time
from itertools import cycle, pairwise
from statistics import median
from typing import Any

from tqdm import tqdm

from depth_sr_ros.data.faults import FAULTS, Fault
from depth_sr_ros.ros.live import LiveRun

FAULT_S, CALM_S = 1.0, 4.0
STALL_S = 2.0


def inject(run: LiveRun, output: str, fault: Fault, fault_s: float = FAULT_S, calm_s: float = CALM_S) -> float:
    """Play a fault and then good frames; return the longest wait for an output of those, in seconds."""
    harmless, run.tamper = run.tamper, fault
    run.play(fault_s)
    run.tamper, start_s = harmless, time.monotonic()
    run.play(calm_s)
    arrivals_s = run.monitor.arrivals_s[output]
    served_s = [arrivals_s[stamp] for stamp, sent in run.sent.items() if sent.at_s >= start_s and stamp in arrivals_s]
    return max(later - earlier for earlier, later in pairwise([start_s, *sorted(served_s), time.monotonic()]))


def soak(run: LiveRun, output: str, seconds: float) -> dict[str, Any]:
    """Memory is the median over one round of all the faults: the second, after the warm-up, and the last."""
    count = max(round(seconds / (FAULT_S + CALM_S)), 3 * len(FAULTS))
    names = cycle(FAULTS)
    waits_s, memory_mb = [], []
    for _ in tqdm(range(count), "faults", unit="fault", disable=None, leave=False):
        name = next(names)
        waits_s.append((inject(run, output, FAULTS[name]), name))
        memory_mb.append(run.process.resident_mb())
    each_round = len(FAULTS)
    return {
        "faults": count,
        "stalls": sum(wait_s > STALL_S for wait_s, _ in waits_s),
        "longest_wait_s": max(waits_s)[0],
        "longest_wait_after": max(waits_s)[1],
        "resident_warm_mb": median(memory_mb[each_round : 2 * each_round]),
        "resident_last_mb": median(memory_mb[-each_round:]),
        "resident_most_mb": max(memory_mb),
    }
