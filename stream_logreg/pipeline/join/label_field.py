"""Which field of a label record gives its value. With none, the record itself means a positive."""

import re
from collections import defaultdict
from collections.abc import Sequence

from stream_logreg.errors import Refusal
from stream_logreg.features.checks import distinct_values
from stream_logreg.features.decoder import Check, Decoder
from stream_logreg.features.description import Description
from stream_logreg.features.labels import USUAL_NEGATIVES
from stream_logreg.features.options import IS_IGNORED
from stream_logreg.features.reader import FieldReader, Purpose
from stream_logreg.formats.format import EVERYTHING, NOTHING, Scanned
from stream_logreg.records.batch import UNLABELLED, Batch
from stream_logreg.records.causes import ACCEPTED, NO_LABEL
from stream_logreg.settings import USUAL_POSITIVES, Settings

_LABEL_NAME = re.compile(r"(.*[._ ])?(y|label|class|target|outcome|result|status|verdict|decision|resolution)", re.I)
_NUMBERS = {"0", "-1"}
_ENOUGH_NUMBERS = 10  # a count may start with a few zeros
_MOST_VALUES = 10


class LabelField(Check):
    def __init__(self, decoder: Decoder, ignored: list[str], is_needed: bool, met: set[str]) -> None:
        """The names in `ignored` that the records have are added to `met`."""
        self._decoder, self._ignored, self._met = decoder, ignored, met
        settings = decoder.settings
        named = [settings.label, *settings.join_fields(), *(each.field for each in settings.conditions), *ignored]
        # Such a reader says which names those options cover, just as the events' own would.
        self._named = FieldReader(Settings(ignore=list(filter(None, named))), Description(), Purpose())
        self._has_other_use: dict[str, bool] = {}  # by name
        self.is_needed = self._has_been_seen = is_needed
        self._values: dict[str, set[str]] = defaultdict(set)
        self._counts: dict[str, int] = defaultdict(int)

    @property
    def first_negative(self) -> str | None:
        return self._decoder.reader.labels.first_negative

    def wants(self, names: tuple[str, ...]) -> list[int]:
        """Other columns are read too, until they are seen not to be the label."""
        own, still_open = self._decoder.reader.wants(names), set(self._open_among(names))
        return [
            EVERYTHING if want == NOTHING and name in still_open else want
            for name, want in zip(names, own, strict=True)
        ]

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        records, names = batch.records, {scanned.names.name(row): row for row in scanned.names_met().tolist()}
        is_bare = (records["label"] == UNLABELLED) & (records["cause"] == ACCEPTED)
        self._has_been_seen |= bool((~is_bare & (records["cause"] == ACCEPTED)).any())
        # Once a field that the user named has come, a record without it can't be taken for a positive.
        self.is_needed |= self._has_been_seen and self._decoder.settings.label != "label"
        if self.is_needed:
            records["cause"][is_bare] = NO_LABEL
        still_open = self._open_among(list(names))
        self._met.update(set(self._ignored).difference(self._named.unmet_options()))
        accepted = scanned.cells_of_accepted() if still_open else scanned.cells
        for name in still_open:
            cells = accepted[accepted["name"] == names[name]]
            self._values[name] |= distinct_values(scanned.data, cells)
            self._counts[name] += len(cells)
            self._ask_if_a_label(name, batch.origin)

    def _open_among(self, names: Sequence[str]) -> list[str]:
        """Those that may yet turn out to be the label."""
        if new := [name for name in names if name and name not in self._has_other_use]:
            is_covered = self._named.bindings_of(new)["roles"] & IS_IGNORED != 0
            self._has_other_use.update(zip(new, is_covered.tolist(), strict=True))
        if self._has_been_seen:
            return []
        unused = [name for name in names if name and not self._has_other_use[name]]
        return [name for name in unused if len(self._values.get(name, ())) <= _MOST_VALUES]

    def _ask_if_a_label(self, name: str, origin: str) -> None:
        values, is_named = self._values[name], bool(_LABEL_NAME.fullmatch(name))
        has_no = values & {*USUAL_NEGATIVES, *(_NUMBERS if is_named or self._counts[name] >= _ENOUGH_NUMBERS else ())}
        is_yes_or_no = has_no and values <= {*USUAL_NEGATIVES, *USUAL_POSITIVES, *_NUMBERS}
        if is_yes_or_no or (is_named and 1 < len(values) <= _MOST_VALUES):
            raise Refusal(
                f"Is {name!r} the label? In {origin} it is {' or '.join(sorted(values))}.\n"
                f"If so, pass --label {name}{'' if is_yes_or_no else ' and --positive VALUE'}. "
                f"If every record there is a positive, pass --ignore {name}."
            )
