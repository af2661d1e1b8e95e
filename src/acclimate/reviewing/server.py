"""`review`: serve the page of a run on this machine."""

import os
import secrets
import socket
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import uvicorn

from acclimate.api.reopening import Reopened
from acclimate.errors import InputError
from acclimate.reviewing.guard import Guard
from acclimate.reviewing.routes import application
from acclimate.reviewing.session import Session

_LOOPBACK = "127.0.0.1"


class Review:
    """The page that `review` serves. As a context manager, it closes at the end of the block.

    Attributes
    ----------
    url
        Its address. Whoever has it can see the pictures and change the answers, from this machine only.
    answers
        The path of the table that holds the answers, which `adapt` takes as `labels`.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> _ = acclimate.adapt((Xs, ys), Xt, out="run")
    >>> page = acclimate.review("run", source=(Xs, ys), target=Xt, browser=False, wait=False)  # doctest: +ELLIPSIS
    Review the run at http://127.0.0.1:...
    >>> page.close()
    """

    def __init__(self, session: Session, listener: socket.socket) -> None:
        token, self._session = secrets.token_urlsafe(24), session
        self._guard = Guard(application(session, token), token)
        self._origin = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        self.url, self.answers = f"{self._origin}/{token}/", session.sheet.path
        plain: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False, "log_config": None}
        self._server = uvicorn.Server(uvicorn.Config(self._guard, **plain, timeout_graceful_shutdown=3))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        session.learner.start()

    def open(self) -> None:
        """Show the page in the default browser."""
        address = f"{self._origin}/{self._guard.ticket}"
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()  # A text browser would block.

    def wait(self) -> None:
        """Serve until interrupted, as by Ctrl-C, and then close."""
        with suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                time.sleep(0.2)  # On Windows, nothing interrupts a join.
        self.close()

    @property
    def n_unwritten(self) -> int:
        """How many answers the run's outputs do not reflect yet."""
        return self._session.state()["unwritten"]

    def close(self) -> None:
        """Stop serving. Every answer is already saved, and results that are being written are finished first."""
        self._server.should_exit = True
        self._thread.join()
        self._session.learner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Review({self.url!r})"


def review(
    run: str | os.PathLike[str],
    *,
    port: int | None = None,
    browser: bool = True,
    source: Any = None,
    target: Any = None,
    images: str | os.PathLike[str] | None = None,
    source_images: str | os.PathLike[str] | None = None,
    backbone: Any = None,
    device: str = "auto",
    wait: bool = True,
) -> Review:
    """Serve a local page on which to see a run's labels, correct them, audit them, and write the results again.

    It prints the page's address. Each answer is saved at once to review-labels.csv in the run's folder.

    Parameters
    ----------
    run
        The folder that `adapt` saved its results in.
    port
        The port on 127.0.0.1. The default is any free one.
    browser
        Whether to open the page in the default browser.
    source
        The source, as `adapt` takes it, if it has moved or was not given as files.
    target
        The same for the target.
    images
        For a run from a feature file, the folder of the target's pictures, which the file's ids name.
    source_images
        The same for the source.
    backbone
        The torch module that the run used, or its local folder if that has moved.
    device
        Where the backbone runs, if any picture is not in the cache: "auto", "cpu", "cuda" or "mps".
    wait
        Whether to serve until interrupted, as by Ctrl-C. Otherwise it returns at once, which suits a notebook, and
        serves until it is closed or Python ends.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> _ = acclimate.adapt((Xs, ys), Xt, out="run")
    >>> with acclimate.review("run", source=(Xs, ys), target=Xt, browser=False, wait=False) as page:
    ...     page.answers.name  # doctest: +ELLIPSIS
    Review the run at http://127.0.0.1:...
    'review-labels.csv'
    """
    moved = {"source": source, "target": target, "backbone": backbone}
    listener = _listen(port)
    try:
        reopened = Reopened(Path(run), device=device, **{name: new for name, new in moved.items() if new is not None})
        page = Review(Session(reopened, images, source_images), listener)
    except BaseException:
        listener.close()
        raise
    print(f"Review the run at {page.url}", flush=True)
    if browser:
        page.open()
    if wait:
        page.wait()
    return page


def _listen(port: int | None) -> socket.socket:
    if not (port is None or (type(port) is int and 0 <= port <= 65535)):
        raise InputError(f"The port is {port!r}. Give a number from 1 to 65535, or leave it out.")
    try:
        listener = socket.create_server((_LOOPBACK, port or 0))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Cannot use the port {port}: {reason}. Choose another, or leave out --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Otherwise each reply may wait 40 ms.
    return listener
