"""Schemas as two tables, which kernels walk: the nodes, and the members of each."""

import threading
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from stream_logreg.formats.binary.values import Writer, member_name
from stream_logreg.native.arrays import Bytes, Table, buffer_of
from stream_logreg.native.jit import inline
from stream_logreg.records.names import NameTable

# A type. Its members are its fields, branches or symbols, and `detail` is a scale, a unit or its items' node.
NODE = np.dtype([(name, "i8") for name in ("kind", "first", "members", "detail", "size_of", "nested")])
MEMBER = np.dtype(
    [
        (name, "i8")
        for name in (
            *("start", "end", "node"),  # its name's text, and its type
            *("number", "kind", "mode", "oneof", "tag"),  # as each format needs
            *("parent", "named"),  # the names that it was last met in, and had there
        )
    ]
)


class PlanArrays(NamedTuple):
    nodes: Table
    members: Table
    text: Bytes


class Plan:
    """It grows as schemas come. Each is known by the number of its node."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, int]] = []
        self.members: list[dict[str, int]] = []
        self._text = bytearray()
        self._arrays = WeakKeyDictionary[NameTable, PlanArrays]()
        self.lock = threading.Lock()  # held to add a schema while other threads may be scanning

    def __getstate__(self) -> dict:
        return vars(self) | {"_arrays": None, "lock": None}

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state, _arrays=WeakKeyDictionary(), lock=threading.Lock())

    def add(self, kind: int, **facts: int) -> int:
        self.nodes.append({"kind": kind, **facts})
        self._arrays.clear()
        return len(self.nodes) - 1

    def give_members(self, node: int, members: list[tuple[str, dict[str, int]]]) -> int:
        """Apart from `add`, since a member may be of its own node's type."""
        self.nodes[node] |= {"first": len(self.members), "members": len(members)}
        for name, facts in members:
            start = len(self._text)
            self._text += name.encode()
            self.members.append(facts | {"start": start, "end": len(self._text)})
        return node

    def arrays(self, names: NameTable) -> PlanArrays:
        """Each table of names has its own, since members remember their names."""
        with self.lock:
            if names not in self._arrays:
                members = _table(self.members, MEMBER)
                members["parent"] = -1
                self._arrays[names] = PlanArrays(_table(self.nodes, NODE), members, buffer_of(bytes(self._text)))
            return self._arrays[names]


def _table(rows: list[dict[str, int]], dtype: np.dtype) -> Table:
    return np.array([tuple(row.get(name, 0) for name in dtype.names or ()) for row in rows], dtype)


@inline
def name_of(out: Writer, plan: PlanArrays, member: np.record, parent: int) -> int:
    if member.parent != parent:
        member.named = member_name(out, parent, plan.text, member.start, member.end)
        member.parent = -1 if out.state[0].cause else parent
    return member.named
