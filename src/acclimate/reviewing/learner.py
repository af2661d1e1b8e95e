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
from acclimate.reviewing.sheet import Answer, Sheet, answer_of, as_table, n_differences

# In seconds. The first lets the next item load before the cores get busy, and the second keeps one model for an audit.
AFTER_A_LABEL, AFTER_AN_AUDIT_ANSWER = 0.2, 30.0
_PATIENCE = 3.0  # with a refit, on closing


class Learner:
    """A quick refit gives the new labels. It is measured only when its estimate is wanted, as that takes more fits."""

    def __init__(self, run: Reopened, embedded: Embedded, items: Items, sheet: Sheet) -> None:
        self._run, self._items, self._sheet = run, items, sheet
        self.written = {row["id"]: answer_of(row) for row in run.summary["given"]}  # the answers behind the outputs
        saved = run.saved_outcome(embedded)
        self.outputs_are_stale = saved is None
        answers = self.written if saved else sheet.answers
        self.fit = Fit(saved or run.refit(as_table(answers), measure=True), answers, items, None)
        self.measured = self.fit  # the latest fit that was
        self.by_itself = not self.fit.summary["finetuned"]  # Training end to end again is for the user to ask for.
        self.error, self.writing, self.n_writes = "", False, 0
        self._due, self._refitting, self._closed = math.inf, False, False
        self._measure_asked, self._measuring = False, False
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self.learn_in(0)

    @property
    def learning(self) -> bool:
        return (self._refitting and not self._measuring) or self._due < time.monotonic() + AFTER_A_LABEL

    @property
    def audited(self) -> Fit:
        """The latest fit that the audit can score, for having seen none of it or for having been measured."""
        fit = self.fit
        return self.measured if any(answer.audited and answer.label for answer in fit.answers.values()) else fit

    def start(self) -> None:
        self._thread.start()

    def learn_in(self, seconds: float) -> None:
        """A longer wait starts afresh with each call, but never puts off a shorter one."""
        with self._wake:
            if self.by_itself and self._due > time.monotonic() + AFTER_A_LABEL:
                self._due = time.monotonic() + seconds
                self._wake.notify()

    def measure(self) -> None:
        if self.fit is not self.measured or n_differences(self._sheet.answers, self.fit.answers):
            self._measure_asked = True
            self.learn_in(0)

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
                self._refitting, self._measuring, self.writing = False, False, self.writing and not write

    def _catch_up(self, write: bool) -> None:
        if not write and n_differences(self._sheet.answers, self.fit.answers):
            self._refit(self._sheet.answers, measure=False)
        answers = self._sheet.answers
        is_behind = n_differences(answers, self.fit.answers) > 0
        is_wanted = self._measure_asked or any(answer.audited for answer in answers.values())
        if write and (is_behind or not (self.fit.outcome.result and self.fit is self.measured)):
            self._refit(answers, measure=True)
        elif is_wanted and not is_behind and self.fit is not self.measured:
            self._measuring = True
            self._refit(self.fit.answers, measure=True)
        if write and (result := self.fit.outcome.result):
            self._run.save(result)
            self.written, self.outputs_are_stale, self.n_writes = dict(self.fit.answers), False, self.n_writes + 1

    def _refit(self, answers: Mapping[str, Answer], *, measure: bool) -> None:
        self.fit = Fit(self._run.refit(as_table(answers), measure=measure), answers, self._items, self.fit)
        if self.fit.outcome.measured:
            self.measured, self._measure_asked = self.fit, False
