"""The decoder for data in memory, whose labels come apart from the features, if at all."""

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.report import FieldReport
from stream_logreg.features.schema import Schema
from stream_logreg.records.fields import NUMBER, UNKNOWN_FIELD
from stream_logreg.streams.decoder import Decoder


class _SparseSchema(Schema):
    """A dict or a frame gives a LIBSVM model's features as fields, whose keys are the same."""

    def _assign(self, field: int, name: str, together: set[str]) -> None:
        super()._assign(field, name, together)
        if self.fields.rows["use"][field] == UNKNOWN_FIELD:
            self.fields.rows["use"][field] = NUMBER


def has_only_sparse_features(checkpoint: Checkpoint) -> bool:
    return [name for name, kind in checkpoint.kinds.items() if kind] == [""]


def quiet_decoder(checkpoint: Checkpoint, learning: bool) -> Decoder:
    decoder = Decoder(checkpoint, learning=learning, labelled=False)
    if not learning and has_only_sparse_features(checkpoint):
        decoder.schema = _SparseSchema(checkpoint.settings, checkpoint.kinds, False, False, None)
    decoder.report = FieldReport(decoder.schema, 0, learning=False)
    return decoder
