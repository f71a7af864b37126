"""A model at work: it learns and scores Batches, and grows its arrays as features come."""

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.naming import LONGEST_NAME, NameParts, bin_names_if
from stream_logreg.model.eviction import evict
from stream_logreg.model.rule import learn, measure_scales, rule_of
from stream_logreg.model.scoring import score
from stream_logreg.model.slots import ASSIGNED, MUST_GROW, Features, assign_slots, find_slots
from stream_logreg.model.state import BY_SLOT, FULL_BATCH_PASS, ModelState
from stream_logreg.model.tally import tally
from stream_logreg.model.terms import new_terms
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.index import enter_all, new_index
from stream_logreg.records.batch import Batch
from stream_logreg.settings import Settings

_CACHE_LINE = 64
_DIVERGED_LOSS, _DIVERGED_RECORDS = 100.0, 1000


class Engine:
    def __init__(self, model: ModelState, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.rules = rule_of(settings)
        self.most_slots, self.most_name_bytes = int(self.rules["most_slots"][0]), int(self.rules["most_name_bytes"][0])
        self._capacity = 0
        self.generation = 0  # raised whenever an array may have been replaced
        self.reindex()

    @property
    def features(self) -> Features:
        m = self.model
        return Features(m.counters, m.slots, m.keys, m.origins, m.name_ends, m.names, self.index)

    def learn(self, batch: Batch) -> Floats:
        """Learn a batch's accepted records in order. Returns the log-odds that each had just before."""
        log_odds = np.zeros(len(batch))
        if not len(batch):
            return log_odds
        if not self._capacity:
            self.reserve()
        if self.settings.full_batch:
            self._enter_pass(batch.pass_number)
        terms, first = new_terms(len(batch.entries)), 0
        while True:
            stop = self.assign(batch, first, terms)
            self.update(batch.records[first:stop], terms, log_odds[first:stop])
            if stop == len(batch):
                return log_odds
            first, crowded_out = stop, batch.records[stop]
            evict(self.model, self.most_slots, self.most_name_bytes, int(crowded_out["stop"] - crowded_out["first"]))
            self.reindex()

    def assign(self, batch: Batch, first: int, terms: Table) -> int:
        """Give slots to the features of the records from `first` on. Returns the first for which there is no room."""
        assert batch.fields
        parts, outcome = NameParts(batch.data, batch.fields, bin_names_if(self.settings.bins)), ASSIGNED
        while True:
            records, resumed = batch.records[first:], outcome == MUST_GROW
            count, outcome = assign_slots(records, batch.entries, parts, self.features, self.rules, terms, resumed)
            first += count
            if outcome != MUST_GROW:
                return first
            self.reserve()

    def update(self, records: Table, terms: Table, log_odds: Floats) -> None:
        """Learn records whose features have their slots."""
        m = self.model
        if not self.settings.full_batch or m.counters[FULL_BATCH_PASS]:
            learn(records, terms, m.parameters, self.rules, log_odds)
            tally(records, log_odds, m.tallies)
        elif self.settings.scaling != "none":
            measure_scales(records, terms, m.parameters, self.rules)
        if self.settings.alpha is not None:
            self.check_loss(log_odds)

    def score(self, batch: Batch) -> Floats:
        """Each record's log-odds. It changes nothing, so threads may share an engine that is not learning."""
        return self.score_terms(batch.records, self.find(batch))

    def find(self, batch: Batch) -> Table:
        """A batch's terms, with no feature added."""
        terms = new_terms(len(batch.entries))
        if len(batch):
            find_slots(batch.entries, batch.records["first"][0], batch.records["stop"][-1], self.index, terms)
        return terms

    def score_terms(self, records: Table, terms: Table) -> Floats:
        log_odds = np.empty(len(records))
        score(records, terms, self.model.parameters, self.rules, log_odds)
        return log_odds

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
        m, self.generation = self.model, self.generation + 1
        if m.size + features > self._capacity:
            self._capacity = max(min(max(4 * m.size, 1024), self.most_slots), m.size + features)
            trimmed = m.trimmed()
            for name in {*BY_SLOT, "name_ends", "scales"} - (set() if self.settings.l1 else {"penalties"}):
                setattr(m, name, _lengthened(getattr(trimmed, name), self._capacity))
        names_end = m.name_ends[m.size - 1]
        if names_end + name_bytes > len(m.names) or not m.names.flags.writeable:
            m.names = _lengthened(m.names[:names_end], 2 * (names_end + name_bytes))
        if 2 * (m.size + features) > len(self.index):
            self.reindex(2 * m.size + features)

    def reindex(self, features: int = 0) -> None:
        """Build the index from the model's keys, with room for this many."""
        self.generation += 1
        self.index = new_index(max(features, self.model.size, 512))
        enter_all(self.index, self.model.keys, np.arange(1, self.model.size))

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


def _lengthened(array: Table, length: int) -> Table:
    """A longer copy, which starts on a cache line."""
    memory = np.zeros(length * array.itemsize + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    memory[start : start + array.nbytes] = array.view(np.uint8)
    return memory[start : start + length * array.itemsize].view(array.dtype)
