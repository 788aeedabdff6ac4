"""The task that runs a program once, and answers its reports until it ends."""

import os
import select
import signal
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from ulpscope import limits
from ulpscope.build.recipe import Build, Compiler
from ulpscope.errors import Failed, TimedOut, Unavailable
from ulpscope.recording.building import SourceFile
from ulpscope.recording.channel import Channel, Closed, Command, CudaError, Message, Report
from ulpscope.recording.emulation import Emulation
from ulpscope.recording.recorder import Recorder
from ulpscope.recording.records import Recording, Store
from ulpscope.recording.runtime import Runtime, Started
from ulpscope.recording.symbols import bare_name, spelled

_SECONDS_BETWEEN_LOOKS = 0.05
_READS_INPUT = (
    "it reads standard input, and was given none. Redirect a file to ulpscope: < input.txt"
)


@dataclass(frozen=True)
class Invocation:
    """One run. `words` is its argv, and `builds` are those of its CUDA files.

    With `cxx` it is emulated. With no `stdin` it has one empty line, to show whether it reads.
    """

    executable: Path
    words: tuple[str, ...]
    folder: Path
    scratch: Path
    environment: Mapping[str, str]
    builds: tuple[Build, ...]
    cxx: Compiler | None
    stdin: Path | None
    seconds: float


@dataclass
class Ran:
    """How a run went. With a `problem` it did not reach its own end.

    `calls` counts those of functions that are not recorded. `notes` are for its user.
    """

    printed: bytes = b""
    status: int = 0
    problem: str = ""
    launches: int = 0
    calls: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    recording: Recording | None = None


class _Stopped(Exception):
    """The program is not to go on. The message says why."""


class _Running:
    """Owns the program's process."""

    def __init__(self, how: Invocation, files: ExitStack) -> None:
        self.ran = Ran()
        self.recorder: Recorder | None = None
        self._how = how
        self._socket, theirs = map(files.enter_context, socket.socketpair())
        self.runtime = Runtime(Channel(self._socket), how.builds)
        self._emulation = Emulation(how.builds, how.cxx, files) if how.cxx else None
        scratch = Path(files.enter_context(TemporaryDirectory(dir=how.scratch)))
        (scratch / "input").write_text("\n")
        self._input = files.enter_context((how.stdin or scratch / "input").open("rb"))
        self._output = files.enter_context((scratch / "output").open("a+b"))
        self._started: Started | None = None
        shared = {"ULPSCOPE_CHANNEL": theirs.fileno()}
        shared |= self._emulation.files if self._emulation else {}
        self._process = subprocess.Popen(
            how.words,
            executable=how.executable,
            cwd=how.folder,
            env=os.environ | {**how.environment} | {k: str(n) for k, n in shared.items()},
            pass_fds=list(shared.values()),
            stdin=self._input,
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )
        theirs.close()
        self._deadline = time.monotonic() + how.seconds

    def run(self) -> Ran:
        ran = self.ran
        try:
            self._serve()
        except _Stopped as reason:
            ran.problem = str(reason)
        except (TimedOut, TimeoutError):
            ran.problem = (
                f"it {'would still be' if self._emulation else 'was still'} running after "
                f"{self._how.seconds:g} s, {self._where()}. If it is only slow, raise "
                "--time-limit or give it less work"
            )
        except CudaError as error:
            ran.problem = f"CUDA reported {error} {self._where()}"
        finally:
            self._end()
        ran.status = self._process.returncode
        if ran.status < 0 and not ran.problem:
            ran.problem = f"it crashed ({signal.strsignal(-ran.status)}) {self._where()}"
        if self._has_read_nothing() and not ran.problem:
            ran.notes[_READS_INPUT] = None
        self._output.seek(0)
        ran.printed = self._output.read(limits.PRINTED_BYTES)
        ran.doubts = tuple(self._emulation.doubts) if self._emulation else ()
        ran.recording = self.recorder.recording if self.recorder else None
        return ran

    def _end(self) -> None:
        if self._process.poll() is None:
            with suppress(psutil.Error):
                for each in psutil.Process(self._process.pid).children(recursive=True):
                    each.kill()
            self._process.kill()
        self._process.wait()

    def _where(self) -> str:
        if self._started is None:
            return "before any launch"
        return f"at or after launch {self.ran.launches:,} ({self._kernel_name()})"

    def _kernel_name(self) -> str:
        assert self._started is not None
        return bare_name(spelled(self._started.symbol))

    def _has_read_nothing(self) -> bool:
        """Whether it has tried to read an input that it was not given."""
        return not self._how.stdin and os.lseek(self._input.fileno(), 0, os.SEEK_CUR) > 0

    def _check(self) -> None:
        if self._has_read_nothing() and not self.ran.launches:
            raise _Stopped(_READS_INPUT)
        if time.monotonic() > self._deadline:
            raise TimedOut
        if os.fstat(self._output.fileno()).st_size > limits.PRINTED_BYTES:
            raise _Stopped(
                f"it printed more than the limit of {limits.in_bytes(limits.PRINTED_BYTES)}"
            )

    def _serve(self) -> None:
        listening = [self._socket]
        while self._process.poll() is None:
            if select.select(listening, [], [], _SECONDS_BETWEEN_LOOKS)[0]:
                self._check()
                self._socket.settimeout(max(self._deadline - time.monotonic(), 1))
                try:
                    answer = self._answer(self.runtime.channel.receive())
                    self.runtime.channel.order(Command.GO_ON, *answer)
                except Closed:
                    listening = []
            self._check()

    def _answer(self, message: Message) -> Sequence[int]:
        self.runtime.follow(message)
        emulation = self._emulation
        words = message.words
        match message.report:
            case Report.LAUNCH:
                self.ran.launches += 1
                self._started = self.runtime.started(words)
                if self.recorder:
                    self.recorder.before(self.ran.launches, self._started)
            case Report.LAUNCHED:
                self._launched(message.text)
            case Report.CALL if emulation:
                raise _Stopped(
                    f"it calls {message.text}, which is not emulated, and so needs a real GPU"
                )
            case Report.CALL:
                self.ran.calls[message.text] += 1
            case Report.ARENA if emulation:
                emulation.start = words[0]
            case Report.MODULE if emulation:
                if (file := self.runtime.file_of(words[0])) is not None:
                    emulation.set_variables(file, self.runtime)
            case Report.RESET if emulation:
                for file in range(len(self._how.builds)):
                    emulation.set_variables(file, self.runtime)
            case Report.NEEDS if emulation:
                try:
                    return emulation.needs(*self.runtime.kernel_at(words[0]))
                except Unavailable as error:
                    raise _Stopped(str(error)) from None
        return ()

    def _launched(self, error: str) -> None:
        started = self._started
        assert started is not None
        if error:
            self.ran.notes[f"a launch of {self._kernel_name()} failed with {error}"] = None
        elif self._emulation:
            try:
                self._emulation.launch(started, self.runtime, self._deadline - time.monotonic())
            except TimedOut:
                raise
            except (Failed, Unavailable) as cause:
                raise _Stopped(
                    f"launch {self.ran.launches:,} ({self._kernel_name()}) stopped: {cause}"
                ) from None
        if self.recorder:
            self.recorder.after(has_run=not error)


def run_program(how: Invocation) -> Ran:
    with ExitStack() as files:
        return _Running(how, files).run()


def record_program(
    how: Invocation, sources: Sequence[SourceFile], store: Store, only: str | None
) -> Ran:
    with ExitStack() as files:
        running = _Running(how, files)
        running.recorder = Recorder(running.runtime, sources, store, only)
        return running.run()
