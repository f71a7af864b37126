"""Which columns and partitions a Decoder has a use for."""

from functools import cache

from stream_logreg.features.decoder import Decoder
from stream_logreg.features.description import Description
from stream_logreg.features.reader import Purpose
from stream_logreg.formats.format import NOTHING, Chunk, Partition
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.records.causes import FILTERED
from stream_logreg.settings import Condition, Settings
from stream_logreg.sources.source import Needs


class DecoderNeeds(Needs):
    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self.stretch = decoder, 0
        conditions = map(Condition.of, decoder.settings.where if decoder.reader.purpose.applies_where else ())
        self._conditions = {condition.text: condition.field.casefold() for condition in conditions}
        self._meets, self._tester = cache(self._test), cache(_tester)

    def columns(self, names: list[str], are_nested: list[bool]) -> list[bool]:
        decoder, inner = self._decoder, list[str]()
        if any(are_nested):
            inner = [*decoder.settings.named_fields(), decoder.reader.purpose.copied or ""]
            inner += [] if decoder.reader.purpose.learning else [field.name for field in decoder.description().fields]
        outer = {name[:at].casefold() for name in inner for at, letter in enumerate(name) if letter in ".["}
        wants = decoder.scanner.wants(tuple(names))
        return [want != NOTHING or name.casefold() in outer for name, want in zip(names, wants, strict=True)]

    def partition(self, partition: Partition) -> bool:
        tested = tuple(pair for pair in partition if pair[0].casefold() in self._conditions.values())
        return not tested or self._meets(tested)

    def stretch_records(self) -> int:
        return self.stretch

    def _test(self, partition: Partition) -> bool:
        """As a record with only these fields, by only the conditions on them."""
        names = {name.casefold() for name, _ in partition}
        tester = self._tester(*(text for text, name in self._conditions.items() if name in names))
        chunk = Chunk.of([b"{}"], "", JsonLines())
        chunk.partition = partition
        return bool(next(tester.decode(chunk)).records["cause"][0] != FILTERED)


def _tester(*conditions: str) -> Decoder:
    return Decoder(Settings(where=list(conditions)), Description(), Purpose(filters=True))
