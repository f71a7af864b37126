"""What each field is for: the options, the kinds that the checkpoint remembers, and the rules for new fields."""

import re
from collections.abc import Iterable

from stream_logreg.errors import Refusal
from stream_logreg.records import fields as table
from stream_logreg.records.fields import CATEGORY, IGNORED, LABEL, NAMESPACE, NUMBER, TEXT, UNDECIDED, WEIGHT
from stream_logreg.settings import Settings

KINDS = {NUMBER: "number", CATEGORY: "category", TEXT: "text", NAMESPACE: "sparse"}
USES = KINDS | {IGNORED: "ignored", LABEL: "label", WEIGHT: "weight"}

# Field names in the order met, each with its kind, or "" for none. The nameless field holds sparse formats' features.
Kinds = dict[str, str]

ID_NAME = re.compile(r"(^|[\W_])(?i:ids?)$|[a-z0-9](Id|ID)s?$")


class Schema:
    def __init__(self, settings: Settings, kinds: Kinds, learning: bool, labelled: bool, id_field: str | None) -> None:
        """Unless `learning`, a field that the model has never met is ignored. Unless `labelled`, so is the label."""
        self.fields = table.FieldTable()
        self.names = [""] * table.FIRST_NAMED
        self.settings, self.known, self._learning, self._labelled = settings, dict(kinds), learning, labelled
        self.id_field = id_field or settings.join_on
        self._reserved = False
        self._numbers: dict[str, int] = {}
        self.has_text = bool(settings.text) or KINDS[TEXT] in kinds.values()
        rows = self.fields.rows
        unlearned = UNDECIDED if learning else table.UNKNOWN_FIELD
        rows["use"][: table.FIRST_NAMED] = IGNORED
        rows["use"][table.ROOT] = IGNORED if settings.only else NAMESPACE if kinds.get("") else unlearned
        rows["use"][[table.OWN_LABEL, table.OWN_WEIGHT]] = LABEL if labelled else IGNORED, WEIGHT
        rows["carries"][table.OWN_TAG] = table.CARRIES_ID
        for name in ["", *kinds]:
            self.fields.add(name)
        self.adopt(restoring=True)

    def add(self, names: Iterable[str | None]) -> list[int]:
        """The fields of a table's columns. A column without a name is ignored."""
        found = [
            table.OWN_IGNORED if name is None else self._numbers.get(name) or self.fields.add(name) for name in names
        ]
        if -1 in found:
            raise Refusal(f"The model has met over {table.MAX_FIELDS:,} fields, and has no room for this table's.")
        if len(self.fields) > len(self.names):
            self.adopt()
        return found

    def adopt(self, restoring: bool = False) -> bool:
        """Give each new field its use. True if more fields were added that the scanner must see."""
        reserve = self.fields.full and not self._reserved
        if reserve:  # or else a field that an option names could come later, loose, and be taken for a feature
            self._reserved = True
            for name in self.named_in_options():
                self.fields.add(name)
        first = len(self.names)
        new = [self.fields.name(field) for field in range(first, len(self.fields))]
        together = set() if restoring else set(new)
        for field, name in enumerate(new, first):
            self._assign(field, name, together)
        self.names += new
        self._numbers.update(zip(new, range(first, len(self.names)), strict=True))
        return reserve

    def decide(self, field: int, is_numeric: bool) -> None:
        """Settle a column's kind from a table's leading rows. Whether an id is whole shows in its first value."""
        use = self.fields.rows["use"]
        if use[field] == UNDECIDED or (use[field] == table.UNDECIDED_ID and not is_numeric):
            use[field] = NUMBER if is_numeric else CATEGORY

    def forget_kinds(self, keeping: set[str]) -> None:
        use = self.fields.rows["use"]
        for field, name in enumerate(self.names):
            if use[field] in KINDS and name not in keeping:
                use[field] = UNDECIDED

    def kinds(self) -> Kinds:
        """Safe to call while another thread decodes."""
        names = list(self.names)
        uses = self.fields.rows["use"][: len(names)].tolist()
        kinds = {
            name: KINDS.get(use) or self.known.get(name, "") for name, use in zip(names, uses, strict=True) if name
        }
        return {"": KINDS.get(uses[table.ROOT]) or self.known.get("", "")} | kinds

    def use_of(self, field: int) -> str | None:
        return USES.get(int(self.fields.rows["use"][field]))

    def named_in_options(self) -> list[str]:
        s = self.settings
        sides = [side for pair in s.crosses for side in pair]
        names = [s.label, s.weight, s.time, self.id_field, *s.only, *s.ignore, *s.category, *s.number, *s.text, *sides]
        return [name for name in dict.fromkeys(names) if name]

    def _assign(self, field: int, name: str, together: set[str]) -> None:
        def named(*options: str | None, parents: bool = True) -> bool:
            return any(self._is_named(name, option, together, parents) for option in options if option)

        settings, row = self.settings, self.fields.rows[field]
        row["carries"] = table.CARRIES_ID * named(self.id_field, parents=False)
        row["carries"] |= table.CARRIES_TIME * named(settings.time, parents=False)
        for bit, (left, right) in enumerate(settings.crosses):
            row["left_crosses"] |= named(left) << bit
            row["right_crosses"] |= named(right) << bit
        chosen = {CATEGORY: settings.category, NUMBER: settings.number, TEXT: settings.text}
        forced = [use for parents in (False, True) for use, names in chosen.items() if named(*names, parents=parents)]
        known = next((use for use, kind in KINDS.items() if kind == self.known.get(name)), None)
        if named(settings.label, parents=False):
            row["use"] = LABEL if self._labelled else IGNORED
        elif named(settings.weight, parents=False):
            row["use"] = WEIGHT
        elif (
            not name
            or named(*settings.ignore, settings.join_on, settings.time)
            or (settings.only and not named(*settings.only))
        ):
            row["use"] = IGNORED
        elif known and forced and known != forced[0]:
            raise Refusal(
                f"--{KINDS[forced[0]]} would change what the weights of {name!r} mean: it was learned as a "
                f"{KINDS[known]}. Leave the option out, --ignore the field, or start a new checkpoint."
            )
        elif known or forced:
            row["use"] = known or forced[0]
        elif self._learning:
            row["use"] = table.UNDECIDED_ID if ID_NAME.search(name) else UNDECIDED
        else:
            row["use"] = table.UNKNOWN_FIELD

    def _is_named(self, name: str, option: str, together: set[str], parents: bool) -> bool:
        """Letter case matters only where it tells two fields apart."""
        if option not in together and not (self.known.get(name) and option in self.known):
            name, option = name.casefold(), option.casefold()
        return name == option or (parents and name.startswith((option + ".", option + "[")))
