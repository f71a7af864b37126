"""An Avro schema, as fastavro parses it, to nodes of a plan."""

import json
from typing import Any

from stream_logreg.errors import Refusal, needing
from stream_logreg.formats.binary import avro
from stream_logreg.formats.binary.plan import Plan

_PLAIN = {"string": avro.STRING, "int": avro.INTEGER, "long": avro.INTEGER, "double": avro.DOUBLE}
_PLAIN |= {"float": avro.FLOAT, "null": avro.NULL, "boolean": avro.BOOLEAN}
_PER_SECOND = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}
_TIMES = {"timestamp": avro.MOMENT, "local-timestamp": avro.MOMENT, "time": avro.TIME_OF_DAY}


def add_avro(plan: Plan, texts: list[str], origin: str) -> int:
    """The last text is the schema, and the others are those that it refers to. Returns its node."""
    with needing("avro", "Avro"):
        import fastavro
    named: dict[str, Any] = {}
    try:
        schemas = [fastavro.parse_schema(json.loads(text), named, _ignore_default_error=True) for text in texts]
        return _Types(plan, named).node(schemas[-1])
    except Exception as error:  # fastavro lets any kind through
        raise Refusal(f"{origin} is not a whole Avro schema ({type(error).__name__}: {str(error)[:200]}).") from error


class _Types:
    def __init__(self, plan: Plan, named: dict[str, Any]) -> None:
        self._plan, self._named, self._nodes = plan, named, dict[str, int]()

    def node(self, schema: Any) -> int:
        plan = self._plan
        if isinstance(schema, list):
            return plan.give_members(plan.add(avro.UNION), [("", {"node": self.node(each)}) for each in schema])
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind = schema["type"]
        if kind in ("array", "map"):
            item = self.node(schema["items" if kind == "array" else "values"])
            return plan.add(avro.ARRAY if kind == "array" else avro.MAP, detail=item)
        if kind in ("record", "error"):
            if schema["name"] not in self._nodes:
                node = self._nodes[schema["name"]] = plan.add(avro.RECORD)
                plan.give_members(node, [(each["name"], self._field(each["type"])) for each in schema["fields"]])
            return self._nodes[schema["name"]]
        if kind == "enum":
            return plan.give_members(plan.add(avro.ENUM), [(symbol, {}) for symbol in schema["symbols"]])
        return self._scalar(schema)

    def _field(self, schema: Any) -> dict[str, int]:
        """With what the short cut needs to know."""
        node = self.node(schema)
        if not (isinstance(schema, list) and len(schema) == 2 and "null" in schema):
            return {"node": node, "kind": self._plan.nodes[node]["kind"]}
        other = self._plan.members[self._plan.nodes[node]["first"] + 1 - schema.index("null")]["node"]
        return {"node": node, "kind": self._plan.nodes[other]["kind"], "mode": 1, "number": 2 * schema.index("null")}

    def _scalar(self, schema: dict[str, Any]) -> int:
        kind, logical = schema["type"], str(schema.get("logicalType"))
        if kind in ("bytes", "fixed"):
            size = schema["size"] if kind == "fixed" else avro.NOT_FIXED
            if kind == "fixed" and not 0 <= size < 1 << 31:
                raise ValueError(f"a size of {size}")
            own = avro.DECIMAL if logical == "decimal" else avro.UUID if (logical, size) == ("uuid", 16) else avro.BYTES
            return self._plan.add(own, size_of=size, detail=int(schema.get("scale", 0)))
        what, _, unit = logical.rpartition("-")
        if _PLAIN[kind] == avro.INTEGER and what in _TIMES and unit in _PER_SECOND:
            return self._plan.add(_TIMES[what], detail=_PER_SECOND[unit])
        return self._plan.add(avro.DATE if (kind, logical) == ("int", "date") else _PLAIN[kind])
