"""Runs a solver in another process, so that a crash or a hang costs one case and no more."""

import multiprocessing
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from tempfile import TemporaryFile
from typing import IO, Any

import psutil

from tubefit.support.storage import FilePath
from tubefit.validation.conformance.protocol import (
    LARGEST_REPLY,
    REQUESTS,
    Failure,
    Protocol,
    Solver,
    SolverFailure,
    call,
)

Outcome = bytes | tuple[Failure, str]
_START_SECONDS = 300.0


def split_command(command: str) -> list[str]:
    """The words of a command line. Either kind of quote groups them, on Windows too."""
    if shutil.which(command):  # A bare path, whatever spaces and quotes it holds.
        return [command]
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape = ""
    try:
        return list(words)
    except ValueError as fault:
        raise ValueError(f"cannot read the command `{command}`: {str(fault).lower()}") from None


def join_command(words: Sequence[str]) -> str:
    """A line that both this system's shell and `split_command` read as these words."""
    if sys.platform != "win32":
        return shlex.join(words)
    # Quotes within a word become single, since cmd and PowerShell escape double ones differently.
    inner = (word.replace('"', "'") for word in words)
    return " ".join(word if re.fullmatch(r"[\w.:/\\=-]+", word) else f'"{word}"' for word in inner)


class Command:
    """A program that reads one problem from standard input and prints one answer.

    `protocol` is the form in which it is sent the problem: "json", or "text", which carries K.
    """

    def __init__(
        self, command: str | FilePath | Sequence[FilePath], protocol: Protocol = "json"
    ) -> None:
        if protocol not in REQUESTS:
            raise ValueError(f"protocol must be one of {tuple(REQUESTS)}, got {protocol!r}")
        self.protocol = protocol
        given = [command] if isinstance(command, os.PathLike) else command
        self.words = split_command(given) if isinstance(given, str) else list(map(str, given))
        # Windows would not find a .bat or .cmd file by its bare name, as `which` does.
        program = shutil.which(self.words[0]) if self.words else None
        if program is None:
            advice = "; put quotes around a path that has spaces" * (len(self.words) > 1)
            raise ValueError(
                f"the command `{self}` does not start with a program that can run{advice}"
            )
        self._program = program

    def __str__(self) -> str:
        return join_command(self.words)

    def ask(self, request: bytes, time_limit: float | None) -> bytes:
        # Files, unlike pipes, cannot block on a program that does not read or never closes them.
        with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
            given.write(request)
            given.seek(0)
            process = subprocess.Popen(
                [self._program, *self.words[1:]],
                stdin=given,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            try:
                _watch(process, time_limit, out, err)
            finally:
                _kill(process)
                process.wait()
            if process.returncode:
                err.seek(max(_size(err) - 500, 0))
                last_words = err.read().decode(errors="replace").strip()
                raise SolverFailure("crashed", f"{_ending(process.returncode)}\n{last_words}")
            out.seek(0)
            return out.read()

    def close(self) -> None:
        """Nothing outlives a case."""


def _watch(process: subprocess.Popen[bytes], time_limit: float | None, *files: IO[bytes]) -> None:
    started = time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.01)
        if max(map(_size, files)) > LARGEST_REPLY:
            raise SolverFailure("malformed", f"it printed more than {LARGEST_REPLY:,} bytes")
        if process.returncode is not None:
            return
        if time_limit is not None and time.monotonic() - started > time_limit:
            raise _late(time_limit)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


class Worker:
    """A Python solver in a process that serves case after case, and is replaced if it dies."""

    protocol: Protocol = "json"

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self._running: tuple[BaseProcess, Connection] | None = None

    def ask(self, request: bytes, time_limit: float | None) -> bytes:
        """With no time limit the solver runs in this process, where a debugger can reach it."""
        if time_limit is None:
            outcome = _attempt(self.solver, request)
        else:
            outcome = self._exchange(request, time_limit)
        if isinstance(outcome, bytes):
            return outcome
        raise SolverFailure(*outcome)

    def _exchange(self, request: bytes, time_limit: float) -> Outcome:
        is_new = self._running is None
        process, connection = self._running = self._running or self._start()
        try:
            if is_new:  # A spawned process first imports everything, which is no part of a case.
                if not connection.poll(_START_SECONDS):
                    self.close()
                    raise _late(_START_SECONDS)
                connection.recv()
            connection.send_bytes(request)
            if connection.poll(time_limit):
                outcome: Outcome = connection.recv()
                return outcome
        except EOFError, OSError:
            process.join(1.0)
            self.close()
            return "crashed", _ending(process.exitcode or 0)
        self.close()
        raise _late(time_limit)

    def _start(self) -> tuple[BaseProcess, Connection]:
        # A forked process needs no pickling, so it takes lambdas and notebook functions too.
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self.solver, theirs, ours))
        process.start()
        theirs.close()
        return process, ours

    def close(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            _kill(process)
            process.join()
            connection.close()


def _serve(solver: Solver, connection: Connection, other_end: Connection) -> None:
    other_end.close()
    if sys.platform != "win32":
        os.setsid()
    # What the solver prints must not end up among the results.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    with suppress(EOFError, OSError):
        connection.send("ready")
        while True:
            connection.send(_attempt(solver, connection.recv_bytes()))


def _attempt(solver: Solver, request: bytes) -> Outcome:
    try:
        return call(solver, request)
    except SolverFailure as failure:
        return failure.status, str(failure)
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return "crashed", f"{error!r:.500} at {place.filename}:{place.lineno}"


def _kill(process: subprocess.Popen[bytes] | BaseProcess) -> None:
    """End a process that leads its own group, and everything that it started."""
    if sys.platform != "win32" and process.pid:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    elif process.pid:  # Windows has no such groups.
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
    process.kill()


def _ending(code: int) -> str:
    return f"it ended with status {code}" if code >= 0 else f"it ended by {signal.strsignal(-code)}"


def _late(time_limit: float) -> SolverFailure:
    return SolverFailure("timed out", f"it was stopped after {time_limit:g} s")
