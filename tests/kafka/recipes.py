"""The same records in each of the shapes that docs/recipes.md has."""

from tests.support import clicks

START = 1_700_000_000_000


def recipe_topics():
    """Each topic's messages, as `fill_topic` takes them, and the records with no wrapping."""
    prepared, topics = clicks(1500), {name: [] for name in ("activity", "connect", "structured", "binary", "changes")}
    for n, record in enumerate(prepared):
        row, label, at = (
            {name: record[name] for name in record if name != "label"},
            bool(record["label"]),
            START + 1000 * n,
        )
        topics["activity"] += [row | {"type": "view", "view_id": n, "@time": at}]
        topics["activity"] += [
            {"type": kind, "view_id": n, "@time": at + 500} for kind in ["click"] * label + ["scroll"]
        ]
        schema = {"type": "struct", "fields": [{"field": name, "optional": False} for name in row]}
        topics["connect"].append({"schema": schema, "payload": row | {"fraud": label}})
        for kind, data in [
            ("shop.review", row | {"stars": 4 + n % 2 if label else 1 + n % 3}),
            ("shop.ping", {"load": n}),
        ]:
            topics["structured"].append({"specversion": "1.0", "id": f"{kind}{n}", "type": kind, "data": data})
            topics["binary"].append(data | {"@headers": [("ce_specversion", "1.0"), ("ce_type", kind)]})
        versions = [row | {"id": n, "fraud": fraud} for fraud in [None, not label, label][: 3 if label or n % 2 else 1]]
        for place, (before, after) in enumerate(zip([None, *versions], versions + [None] * (n % 7 == 0), strict=False)):
            op = "d" if not after else "u" if before else "c"
            topics["changes"].append(
                {"before": before, "after": after, "op": op, "ts_ms": at, "@time": at + 9000 * place}
            )
    topics["activity"].append({"type": "click", "view_id": -1, "@time": START + 2_000_000})
    topics["activity"].insert(0, {"type": "click", "view_id": -2, "@time": START})
    topics["changes"].append({"after": {"id": -1}, "op": "u", "@time": START + 2_000_000})
    topics["changes"].sort(key=lambda message: message["@time"])
    return topics, prepared
