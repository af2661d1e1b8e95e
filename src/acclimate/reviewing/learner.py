"""The thread that refits as answers come in, and writes the results when asked."""

import math
import threading
import time
import traceback
from collections.abc import Mapping

from acclimate.api.featurising import Embedded
from acclimate.api.reopening import Reopened
from acclimate.errors import InputError, cause, explained
from acclimate.reviewing.fit import Fit
from acclimate.reviewing.items import Items
from acclimate.reviewing.sheet import Answer, Sheet, answer_of, as_table

# In seconds. The first lets the next item load before the cores get busy, and the second keeps one model for an audit.
AFTER_A_LABEL, AFTER_AN_AUDIT_ANSWER = 0.2, 30.0
_PATIENCE = 3.0  # with a refit, on closing


class Learner:
    def __init__(self, run: Reopened, embedded: Embedded, items: Items, sheet: Sheet) -> None:
        self._run, self._items, self._sheet = run, items, sheet
        self.written = {row["id"]: answer_of(row) for row in run.summary["given"]}  # the answers behind the outputs
        saved = run.saved_outcome(embedded)
        self.outputs_are_stale = saved is None
        self.fit = Fit(saved, self.written, items, None) if saved else self._refit(None)
        self.by_itself = not self.fit.summary["finetuned"]  # Training end to end again is for the user to ask for.
        self.error, self.writing, self.n_writes = "", False, 0
        self._due, self._refitting, self._closed = math.inf, False, False
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self.learn_in(0)

    @property
    def learning(self) -> bool:
        return self._refitting or self._due < time.monotonic() + AFTER_A_LABEL

    def start(self) -> None:
        self._thread.start()

    def learn_in(self, seconds: float) -> None:
        """A longer wait starts afresh with each call, but never puts off a shorter one."""
        with self._wake:
            if self.by_itself and self._due > time.monotonic() + AFTER_A_LABEL:
                self._due = time.monotonic() + seconds
                self._wake.notify()

    def write(self) -> None:
        self._run.check_not_rerun()
        with self._wake:
            self.writing, self.error = True, ""
            self._wake.notify()

    def close(self) -> None:
        """Results that were asked for are written first."""
        with self._wake:
            self._closed = True
            self._wake.notify()
        if self._thread.is_alive():
            self._thread.join(None if self.writing else _PATIENCE)

    def _work(self) -> None:
        while True:
            with self._wake:
                while not (self.writing or self._closed) and (wait := self._due - time.monotonic()) > 0:
                    self._wake.wait(min(wait, AFTER_AN_AUDIT_ANSWER))
                if self._closed and not self.writing:
                    return
                write, self._refitting, self._due = self.writing, True, math.inf
            try:
                with explained("refit"):
                    self._catch_up(write)
                self.error = ""
            except InputError as error:
                self.error = str(error)
            except Exception as error:  # The answers are safe, so the page goes on with the last fit.
                traceback.print_exc()
                self.error = f"The refit failed: {cause(error)}."
            with self._wake:
                self._refitting, self.writing = False, self.writing and not write

    def _catch_up(self, write: bool) -> None:
        if n_differences(self._sheet.answers, self.fit.answers) or (write and not self.fit.outcome.result):
            self.fit = self._refit(self.fit)
        if write and (result := self.fit.outcome.result):
            self._run.save(result)
            self.written, self.outputs_are_stale, self.n_writes = dict(self.fit.answers), False, self.n_writes + 1

    def _refit(self, before: Fit | None) -> Fit:
        answers = self._sheet.answers
        return Fit(self._run.refit(as_table(answers)), answers, self._items, before)


def n_differences(new: Mapping[str, Answer], old: Mapping[str, Answer]) -> int:
    """The items that a fit would treat differently. Only an audit minds a skip."""
    return len({name for name, answer in new.items() ^ old.items() if any(answer)})
