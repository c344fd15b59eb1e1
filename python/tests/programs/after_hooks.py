"""Needs signatures once the exit has ended the hooks, on a daemon thread and on the main one."""

import atexit
import sys
import threading

are_hooks_ended = threading.Event()


def open_data() -> None:
    are_hooks_ended.wait()
    q.Dataset(image=q.Image(sys.argv[1]), remote=q.Remote(sign=str))


# Registered before quadrat's own handler, so it runs after it.
@atexit.register
def last() -> None:
    are_hooks_ended.set()
    daemon.join()
    try:
        open_data()
    except q.CancelledError as error:
        print(error)


import quadrat as q  # noqa: E402

daemon = threading.Thread(target=open_data, daemon=True)
daemon.start()
