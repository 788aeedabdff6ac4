"""ulpscope's end of the socket to a running program. Its other end is templates/recorder."""

import socket
import struct
from dataclasses import dataclass
from enum import auto

from ulpscope.errors import Failed
from ulpscope.machine.codes import Enumeration

_HEAD = struct.Struct("20Q")
_ORDER = struct.Struct("5Q")


class Report(Enumeration):
    """What the program says. It then waits for orders, until GO_ON."""

    KERNEL = auto()
    VARIABLE = auto()
    MODULE = auto()  # has named all of its kernels and variables
    HANDLE = auto()  # is another address for a kernel
    ADDRESS = auto()  # of a variable
    ALLOCATE = auto()
    FREE = auto()
    RESET = auto()
    COPY = auto()
    TEXTURE = auto()
    TEXTURE_GONE = auto()
    LAUNCH = auto()
    LAUNCHED = auto()
    CALL = auto()  # of a function that is not recorded
    ARENA = auto()  # where the stand-in has its memory
    NEEDS = auto()  # asks for a kernel's registers and shared memory
    ANSWER = auto()  # to an order


class Command(Enumeration):
    GO_ON = auto()
    WAIT = auto()
    READ_HOST = auto()
    READ_DEVICE = auto()
    READ_ARRAY = auto()
    FIND_VARIABLE = auto()


class Closed(Exception):
    """The program has ended."""


class CudaError(Failed):
    """An order failed. The message is the name of CUDA's error."""


@dataclass(frozen=True)
class Message:
    report: Report
    words: tuple[int, ...]
    data: bytearray

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def _received(self, size: int) -> bytearray:
        data = bytearray(size)
        room = memoryview(data)
        while room:
            try:
                count = self._connection.recv_into(room)
            except ConnectionError:
                count = 0
            if not count:
                raise Closed
            room = room[count:]
        return data

    def receive(self) -> Message:
        report, size, *words = _HEAD.unpack(self._received(_HEAD.size))
        return Message(Report(report), tuple(words), self._received(size))

    def order(self, command: Command, *words: int) -> None:
        try:
            self._connection.sendall(_ORDER.pack(command, *(*words, 0, 0, 0, 0)[:4]))
        except ConnectionError:
            raise Closed from None

    def ask(self, command: Command, *words: int) -> bytearray:
        self.order(command, *words)
        answer = self.receive()
        if answer.words[0]:
            raise CudaError(answer.text)
        return answer.data
