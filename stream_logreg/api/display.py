"""A model as frames, and in a notebook."""

from collections.abc import Iterable
from dataclasses import fields
from html import escape
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.jobs.fields import summarise_fields
from stream_logreg.jobs.state import model_warnings

_ROWS = 10


def frame_of(rows: Iterable[Any], kind: type) -> Any:
    try:
        import pandas as pd
    except ImportError as error:
        raise Refusal("A frame needs pandas. Run: pip install pandas") from error
    columns = [each.name for each in fields(kind)]
    return pd.DataFrame([tuple(vars(row).values()) for row in rows], columns=columns).set_index("name")


def notebook_html(checkpoint: Checkpoint) -> str:
    """With no script, since notebooks that are shared drop those."""
    summary, weights = checkpoint.summary(), checkpoint.weights()
    lines = [f"It predicts whether {checkpoint.target()}, from {summary['learned']:,} records."]
    if summary["auc"] is not None:
        lines.append(
            f"Log loss {summary['log_loss']:.4f} (base rate {summary['base_log_loss']:.4f}), AUC {summary['auc']:.4f}."
        )
    by_field = [
        (f.name, f.kind, f"{f.importance:.3f}", f"{f.presence:.0%}") for f in summarise_fields(checkpoint)[:_ROWS]
    ]
    by_feature = [
        (
            f.name,
            f"{f.weight:+.4g}{'?' * (not f.is_sure)}",
            f"{f.standard_error:.2g}",
            f"{f.step_odds_ratio:.4g}",
            f"{f.step:,.12g}",
        )
        for f in weights.features(weights.ranked(_ROWS))
    ]
    return "".join(
        [
            '<div class="tex2jax_ignore mathjax_ignore">',
            *(f"<p>{escape(line)}</p>" for line in lines + model_warnings(checkpoint)),
            _table(("field", "kind", "importance", "presence"), by_field),
            _table(("feature", "weight", "error", "odds ratio", "per"), by_feature),
            "</div>",
        ]
    )


def _table(header: tuple[str, ...], rows: list[Any]) -> str:
    def row(tag: str, cells: Iterable[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"
