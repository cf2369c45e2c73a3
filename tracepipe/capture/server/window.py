"""The time between a profiler's start and its stop. Whatever ends it, the stop is sent."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from typing import Any

from tracepipe import processes
from tracepipe.capture.server.options import ServerOptions
from tracepipe.capture.server.profiler import Profiler, Refused

_TICK_S = 0.05


def record(profiler: Profiler, options: ServerOptions, say: Callable[[str], None]) -> int:
    """Returns the load's exit status, or 128 plus the signal that cut the window short."""
    received: list[int] = []

    def note(number: int, _frame: Any) -> None:
        received.append(number)
        # Only the wait for an answer is given up, so that no signal can come between a start and its stop.
        if len(received) > 1 and profiler.client.is_waiting:
            raise KeyboardInterrupt

    status, is_ours = 0, True
    with processes.handling(note):
        try:
            profiler.start(options.stacks)
            if not received:
                status = _pass_time(options, received, say)
        except Refused:
            is_ours = False
            raise
        finally:
            if is_ours:
                try:
                    say("Stopping the profiler. The server may take minutes to save its files.")
                finally:  # Standard error may be a terminal that has hung up.
                    failure = profiler.stop(options.parse_timeout_s)
                if failure:
                    say(f"Warning: {failure}")
    return status or (128 + received[0] if received else 0)


def _pass_time(options: ServerOptions, received: list[int], say: Callable[[str], None]) -> int:
    if options.seconds is None:
        say("Recording while the load runs.")
        outcome = processes.run_attached(options.command, lambda: False)
        if outcome.interrupted:
            received.append(signal.SIGINT)
        return outcome.status
    say(f"Recording for {options.seconds:g} s.")
    end = time.monotonic() + options.seconds
    while not received and time.monotonic() < end:
        time.sleep(_TICK_S)
    return 0
