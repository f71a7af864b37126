"""A model at work: it learns and scores Batches, and grows its arrays as features come."""

from functools import cached_property

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.naming import LONGEST_NAME, NameParts, bin_names_if
from stream_logreg.model.eviction import keep_only, survivors
from stream_logreg.model.groups import group_keys
from stream_logreg.model.growth import has_room, make_room
from stream_logreg.model.lookup import (
    ADDING,
    FOUND,
    MUST_EVICT,
    NEEDS_SLOTS,
    NEEDS_TERMS,
    RESUMED,
    SCORING,
    TERMS_PER_ENTRY,
    find_terms,
    in_blocks,
    new_marks,
)
from stream_logreg.model.options import rule_of
from stream_logreg.model.review import review
from stream_logreg.model.rule import learn
from stream_logreg.model.scoring import score
from stream_logreg.model.slots import Features, index_groups
from stream_logreg.model.state import FULL_BATCH_PASS, NEXT_REVIEW, ModelState, Tallies
from stream_logreg.model.tally import tally
from stream_logreg.model.terms import Terms, new_terms
from stream_logreg.model.textbook import learn_textbook, measure_scales
from stream_logreg.native.arrays import Floats, Integers, Table, doubled
from stream_logreg.native.blocks import BLOCK
from stream_logreg.native.index import enter_all, mark_all, new_index
from stream_logreg.records.batch import Batch
from stream_logreg.settings import Settings

_TERMS_AT_ONCE = 1 << 18
_DIVERGED_LOSS, _DIVERGED_RECORDS = 100.0, 1000


class Engine:
    def __init__(self, model: ModelState, settings: Settings, reviews: bool = True) -> None:
        """Workers leave `reviews` until their changes are merged."""
        self.model, self.settings, self._reviews = model, settings, reviews
        self.rules = rule_of(settings)
        self.most_slots, self.most_name_bytes = int(self.rules["most_slots"][0]), int(self.rules["most_name_bytes"][0])
        self._terms, self._is_met = new_terms(0, 0), new_marks()
        self._indexed = 512  # the features that the index has room for
        self.generation = 0  # raised whenever an array may have been replaced
        self.reindex()

    @property
    def features(self) -> Features:
        m = self.model
        of_groups = m.groups, self._by_reading, self._expected
        return Features(m.counters, m.slots, m.keys, m.name_ends, m.names, self.index, *of_groups, self.rules)

    def learn(self, batch: Batch) -> Floats:
        """Learn a batch's accepted records in order. Returns the log-odds that each had just before."""
        log_odds, first = np.zeros(len(batch)), 0
        if not len(batch):
            return log_odds
        if not has_room(self.model, 0):
            self.reserve()
        if self.settings.full_batch:
            self._enter_pass(batch.pass_number)
        if len(self._terms.edges) <= len(batch):
            self._terms = new_terms(max(len(self._terms.items), _TERMS_AT_ONCE), len(batch))
        parts, mode = self._name_parts(batch), ADDING
        while first < len(batch):
            records = batch.records[first : first + self._records_until_review(batch, first)]
            count, outcome = find_terms(records, batch.entries, parts, self.features, self._terms, self._is_met, mode)
            self.update(records[:count], self._terms, log_odds[first : first + count], batch.pass_number)
            first, mode = first + count, RESUMED if outcome == NEEDS_SLOTS else ADDING
            if outcome == NEEDS_SLOTS:
                self.reserve()
            elif outcome == MUST_EVICT:
                incoming = int(records["stop"][count] - records["first"][count])
                self.keep_only(survivors(self.model, self.most_slots, self.most_name_bytes, incoming))
            elif outcome == NEEDS_TERMS and not count:
                self._terms = new_terms(2 * len(self._terms.items), len(batch))
        return log_odds

    def assign(self, batch: Batch) -> Table | None:
        """Give a slot to the one feature that each record has. None if there is no room."""
        terms, parts = new_terms(TERMS_PER_ENTRY * len(batch), len(batch)), self._name_parts(batch)
        while True:
            _, outcome = find_terms(batch.records, batch.entries, parts, self.features, terms, self._is_met, ADDING)
            if outcome != NEEDS_SLOTS:
                return terms.items["slot"][: len(batch)] if outcome == FOUND else None
            self.reserve(len(batch), int(batch.entries["length"].sum()) + LONGEST_NAME)

    def update(self, records: Table, terms: Terms, log_odds: Floats, pass_number: int = 0) -> None:
        """Learn records whose features have their slots."""
        m, full_batch = self.model, self.settings.full_batch
        if self.settings.alpha is None:
            learn(records, terms, m.parameters, self.rules, pass_number, log_odds)
        elif not full_batch or pass_number:
            learn_textbook(records, terms, m.parameters, self.rules, log_odds)
        elif self.settings.scaling != "none":
            measure_scales(terms.items[: terms.edges[len(records)]], m.parameters, self.rules)
        tallies = self.count(records, log_odds, pass_number)
        if self.settings.alpha is not None:
            self.check_loss(log_odds, tallies.recent)

    def count(self, records: Table, log_odds: Floats, pass_number: int) -> Tallies:
        """Only records that had not been learned before count towards the model's figures."""
        tallies = self.model.tallies if pass_number == self.settings.full_batch else self._other_tallies
        tally(records, log_odds, tallies)
        return tallies

    @cached_property
    def _other_tallies(self) -> Tallies:
        return ModelState.new(True, 0.0, False).tallies

    def keep_only(self, kept: Integers) -> None:
        if len(kept) == self.model.size:
            self.index_groups()
        else:
            keep_only(self.model, kept)
            self.reindex()

    def score(self, batch: Batch) -> tuple[Terms, Floats]:
        """Each record's terms and log-odds. It changes nothing, so threads may share an engine that is not learning."""
        log_odds, first = np.empty(len(batch)), 0
        entries = batch.records["stop"][-1] - batch.records["first"][0] if len(batch) else 0
        items, edges = new_terms(TERMS_PER_ENTRY * entries + BLOCK * len(self._expected), len(batch))
        while first < len(batch):
            rest = batch.records[first:], batch.entries, self._name_parts(batch), self.features
            count, outcome = find_terms(*rest, Terms(items, edges[first:]), new_marks(), SCORING)
            first += count
            if outcome == NEEDS_TERMS:
                items = doubled(items, edges[first])
        score(Terms(items, edges), len(batch), self.model.parameters, self.rules, log_odds)
        return Terms(items, edges), log_odds + batch.records["initial"]

    def _name_parts(self, batch: Batch) -> NameParts:
        assert batch.fields
        return NameParts(batch.data, batch.fields, bin_names_if(self.settings.bins))

    def _records_until_review(self, batch: Batch, first: int) -> int:
        """Having made any that is due. Records that were learned before can't show how a field is best read."""
        if batch.pass_number or not self._reviews:
            return len(batch)
        if self.model.learned >= self.model.counters[NEXT_REVIEW]:
            if batch.records["cause"][first:].all():  # a reject changes nothing
                return len(batch)
            self.keep_only(np.flatnonzero(~review(self.model, self.settings)))
        return int(self.model.counters[NEXT_REVIEW]) - self.model.learned

    def finish_pass(self) -> None:
        """Take the step that --full-batch has summed. Taking it twice changes nothing."""
        if self.settings.full_batch:
            weights = self.model.weights
            weights[:, 0] = weights[:, 1]

    def check_finite(self) -> None:
        """Only a constant α can run away."""
        if self.settings.alpha is not None and not (abs(self.model.weights) < 1e150).all():
            raise self._diverged()

    def reserve(self, features: int = 1, name_bytes: int = LONGEST_NAME) -> None:
        self.generation += 1
        make_room(self.model, features, name_bytes, self.most_slots)
        if 2 * (self.model.size + features) > len(self.index):
            self.reindex(2 * self.model.size + features)

    def index_from(self, first: int) -> None:
        """Enter the slots from `first` on, which were written from outside. Their keys may have had other slots."""
        if 2 * self.model.size > len(self.index):
            self.reindex(2 * self.model.size)
        else:
            enter_all(self.index, self.model.keys, np.arange(first, self.model.size))
            self.index_groups()

    def reindex(self, features: int = 0) -> None:
        """Build the index from the model's keys, with room for this many."""
        self.generation += 1
        self._indexed = max(features, self.model.size, self._indexed)
        self.index = new_index(self._indexed)
        enter_all(self.index, self.model.keys, np.arange(1, self.model.size))
        self.index_groups()

    def index_groups(self) -> None:
        groups, self.generation = self.model.groups, self.generation + 1
        self._by_reading = new_index(len(groups))
        index_groups(group_keys(groups), np.flatnonzero(groups["number"] == 0)[1:], self._by_reading)
        self._expected = in_blocks(groups["field"][groups["is_expected"] > 0])
        mark_all(self.index, groups["number"][groups["number"] != 0], 0)
        mark_all(self.index, groups["number"][groups["derives"] > 0], 1)

    def _enter_pass(self, number: int) -> None:
        counters = self.model.counters
        if number < counters[FULL_BATCH_PASS]:
            raise Refusal("A --full-batch model belongs to the files that it was learned from. Start a new checkpoint.")
        if number > counters[FULL_BATCH_PASS]:
            self.finish_pass()
            counters[FULL_BATCH_PASS] = number

    def check_loss(self, log_odds: Floats, recent: Table) -> None:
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
