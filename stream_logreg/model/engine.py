"""A model at work: it learns and scores Batches, and grows its arrays as features come."""

import math

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.naming import LONGEST_NAME, name_parts
from stream_logreg.model.eviction import evict
from stream_logreg.model.rule import learn, measure_scales, rule_of
from stream_logreg.model.scoring import LOOK_AHEAD, score
from stream_logreg.model.slots import DONE, MUST_GROW, assign_slots, fill_index, find_slots
from stream_logreg.model.state import FULL_BATCH_PASS, Model
from stream_logreg.model.tally import tally
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats, Table
from stream_logreg.records.limits import MAX_RECORD_FEATURES
from stream_logreg.settings import Settings

_INDEX_ROW = np.dtype([("key", "i8"), ("slot", "i8")])
_CACHE_LINE = 64
_NAME_BYTES_EACH, _LEAST_NAME_BYTES = 64, 16 << 20
_DIVERGED_LOSS, _DIVERGED_RECORDS = 100.0, 1000


class Engine:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.rules = rule_of(settings)
        most_bytes = max(_NAME_BYTES_EACH * settings.max_features, _LEAST_NAME_BYTES)
        self.bounds = settings.max_features + 1, most_bytes, float(settings.init)
        self._inputs = np.empty(MAX_RECORD_FEATURES)
        self._capacity = 0
        self.reindex()

    def learn(self, batch: Batch) -> Floats:
        """Learn a batch's accepted records in order. Returns the log-odds that each had just before."""
        log_odds = np.zeros(len(batch))
        if not len(batch):
            return log_odds
        if not self._capacity:
            self.reserve()
        if self.settings.full_batch:
            self._enter_pass(batch.pass_number)
        parts, found = name_parts(batch, self.settings.bins), _slot_numbers(batch)
        first = assigned = 0
        outcome = DONE
        while first < len(batch):
            m = self.model
            store = m.counters, m.slots, m.keys, m.name_ends, m.names
            count, outcome = assign_slots(
                batch.records[assigned:],
                batch.entries,
                parts,
                store,
                self.index,
                self.bounds,
                found,
                outcome == MUST_GROW,
            )
            assigned += count
            if outcome == MUST_GROW:
                self.reserve()
                continue
            self._update(batch.records[first:assigned], batch.entries, found, log_odds[first:assigned])
            first = assigned
            if outcome != DONE:
                evict(m, *self.bounds[:2], int(batch.records["stop"][first] - batch.records["first"][first]))
                self.reindex()
        if self.settings.alpha is not None:
            self.check_loss(log_odds)
        return log_odds

    def score(self, batch: Batch) -> Floats:
        """Each record's log-odds. It changes nothing, so threads may share an engine that is not learning."""
        return self.score_in_parts(batch)[0]

    def score_in_parts(self, batch: Batch) -> tuple[Floats, Table, Floats]:
        """Each record's log-odds, and each entry's slot and x."""
        m, found = self.model, _slot_numbers(batch)
        log_odds, inputs = np.empty(len(batch)), np.empty(len(batch.entries))
        if len(batch):
            find_slots(batch.entries, batch.records["first"][0], batch.records["stop"][-1], self.index, found)
            largest = self.rules["largest"][0]
            score(batch.records, batch.entries, found, m.slots, m.scales, m.blend, largest, inputs, log_odds)
        return log_odds + math.log(self.settings.negative_rate), found, inputs

    def finish_pass(self) -> None:
        """Take the step that --full-batch has summed. Taking it twice changes nothing."""
        if self.settings.full_batch:
            weights = self.model.slots["weights"][: self.model.size]
            weights[:, 0] = weights[:, 1]

    def check_finite(self) -> None:
        """Only a constant α can run away."""
        if self.settings.alpha is not None and not (abs(self.model.slots["weights"][: self.model.size]) < 1e150).all():
            raise self._diverged()

    def reserve(self, features: int = 1, name_bytes: int = LONGEST_NAME) -> None:
        """Make room for more features. Memory that is never written to costs nothing."""
        m = self.model
        if m.size + features > self._capacity:
            self._capacity = max(min(max(4 * m.size, 1024), self.bounds[0]), m.size + features)
            trimmed = m.trimmed()
            for name in ("slots", "keys", "name_ends", "scales", *["penalties"] * bool(self.settings.l1)):
                setattr(m, name, _lengthened(getattr(trimmed, name), self._capacity))
        names_end = m.name_ends[m.size - 1]
        if names_end + name_bytes > len(m.names) or not m.names.flags.writeable:
            m.names = _lengthened(m.names[:names_end], 2 * (names_end + name_bytes))
        if 2 * (m.size + features) > len(self.index):
            self.reindex(2 * m.size + features)

    def reindex(self, features: int = 0) -> None:
        """Build the index from the model's keys, with room for this many."""
        self.index = np.zeros(1 << (2 * max(features, self.model.size, 512)).bit_length(), _INDEX_ROW)
        fill_index(self.model.keys, self.model.size, self.index)

    def _update(self, records: Table, entries: Table, found: Table, log_odds: Floats) -> None:
        m = self.model
        state = m.counters, m.slots, m.scales, m.penalties, m.blend
        if not self.settings.full_batch or m.counters[FULL_BATCH_PASS]:
            learn(records, entries, found, state, self.rules, self._inputs, log_odds)
            tally(records, log_odds, m.lifetime, m.recent, m.histogram)
        elif self.settings.scaling != "none":
            measure_scales(records, entries, found, state, self.rules)

    def _enter_pass(self, number: int) -> None:
        counters = self.model.counters
        if number < counters[FULL_BATCH_PASS]:
            raise Refusal("A --full-batch model belongs to the files that it was learned from. Start a new checkpoint.")
        if number > counters[FULL_BATCH_PASS]:
            self.finish_pass()
            counters[FULL_BATCH_PASS] = number

    def check_loss(self, log_odds: Floats) -> None:
        recent = self.model.recent
        judged = recent["records"].sum() >= _DIVERGED_RECORDS and not self.settings.full_batch
        if not np.isfinite(log_odds).all() or (
            judged and recent["loss"].sum() > _DIVERGED_LOSS * recent["weight"].sum()
        ):
            raise self._diverged()

    def _diverged(self) -> Refusal:
        return Refusal(
            f"--alpha {self.settings.alpha:g} diverged, and nothing was saved since the last good checkpoint. "
            "Start a new one with a smaller --alpha or with --scale zscore, or leave --alpha out."
        )


def _slot_numbers(batch: Batch) -> Table:
    """The kernels look ahead, past the end, for slots to prefetch."""
    return np.empty(len(batch.entries) + LOOK_AHEAD, np.int32)


def _lengthened(array: Table, length: int) -> Table:
    """A longer copy, which starts on a cache line."""
    memory = np.zeros(length * array.itemsize + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    memory[start : start + array.nbytes] = array.view(np.uint8)
    return memory[start : start + length * array.itemsize].view(array.dtype)
