"""A worker process. It runs one task at a time, so a fault costs that task alone."""

import os
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection

from ulpscope.errors import BadInput, Failed, NeedsBuild, Unavailable


def _leave_with(parent: int) -> None:
    """Ends a worker that is stuck in a subject when its parent is killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def serve(descriptor: int) -> None:
    threading.Thread(target=_leave_with, args=(os.getppid(),), daemon=True).start()
    connection = Connection(descriptor)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            os._exit(0)
        try:
            connection.send((True, function(*arguments)))
        except (BadInput, Unavailable, Failed, NeedsBuild) as error:
            connection.send((False, error))
        except Exception as error:
            fault = type(error).__module__.startswith(("pycuda", "nvmath")) or isinstance(
                error, MemoryError
            )
            cause = str(error).splitlines()[0] if str(error) else "out of memory"
            connection.send(
                (False, Failed(cause) if fault else RuntimeError(traceback.format_exc()))
            )


if __name__ == "__main__":
    serve(int(sys.argv[1]))
