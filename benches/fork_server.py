"""Call Python functions in processes of their own, forked from one that has the slow imports.

As a program it imports the modules named on its command line, then answers each line of JSON
on its standard input with another.
"""

import importlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from commands import TIME_LIMIT_S, Figures, MeasurementError


class ForkServer:
    """Starts at its first call."""

    def __init__(
        self, imports: Sequence[str] = (), python: str = sys.executable, **variables: str
    ) -> None:
        self.command, self.environment = [python, __file__, *imports], os.environ | variables
        self.process: subprocess.Popen[str] | None = None

    def call(self, function: str, **arguments: object) -> Figures:
        """`function` is `module:name`. Paths among the arguments arrive as text."""
        if self.process is None or self.process.poll() is not None:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(
                self.command, stdin=pipe, stdout=pipe, text=True, env=self.environment
            )
        assert self.process.stdin and self.process.stdout
        print(json.dumps([function, arguments], default=str), file=self.process.stdin, flush=True)
        answer: Figures | str = json.loads(self.process.stdout.readline() or '"no fork server"')
        if isinstance(answer, str):
            raise MeasurementError(f"{function}: {answer}")
        return answer

    def close(self) -> None:
        if self.process is not None:
            self.process.communicate()


def call_in_child(function: str, arguments: dict[str, Any], parent: Connection) -> None:
    os.setpgid(0, 0)
    module, name = function.split(":")
    try:
        parent.send(getattr(importlib.import_module(module), name)(**arguments))
    except Exception:
        parent.send(traceback.format_exc())


def answer(function: str, arguments: dict[str, Any]) -> object:
    """The function's figures, or the text of what went wrong."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.Process(target=call_in_child, args=(function, arguments, theirs))
    child.start()
    theirs.close()
    assert child.pid
    try:
        return ours.recv() if ours.poll(TIME_LIMIT_S) else f"no answer in {TIME_LIMIT_S:g} s"
    except EOFError:
        return "its process died"
    finally:
        # The child leads a group that holds only itself and its loader's workers.
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.join()


def main() -> None:
    # From Python 3.14 the default would charge each DataLoader worker for importing PyTorch.
    multiprocessing.set_start_method("fork")
    # TorchGeo prints when it changes a CRS.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for module in sys.argv[1:]:
        importlib.import_module(module)
    for line in sys.stdin:
        print(json.dumps(answer(*json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
