"""Where to go on in each source. Positions travel with batches, and are saved in the same file as the weights."""

from collections.abc import Callable, Mapping

import msgspec


class Position(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each kind of source has its own kind, with a `tag` that names it in a checkpoint."""

    def describe(self, key: str) -> str | None:
        """In words, unless it is of no interest to users."""
        return None

    def stored(self) -> Position:
        """As it is saved. One that is costly to spell out does that work here."""
        return self


# Each position has a key of its own. In a batch's, None removes one.
Positions = dict[str, Position]
Moves = Mapping[str, Position | None]
PositionAfter = Callable[[int], Moves]  # is given a count of records


def no_position(count: int) -> Moves:
    """For input that can't be resumed."""
    return {}


def move(positions: Positions, moves: Moves) -> None:
    for key, position in moves.items():
        if position is None:
            positions.pop(key, None)
        else:
            positions[key] = position


def positions_of[Chosen: Position](kind: type[Chosen], positions: Moves) -> dict[str, Chosen]:
    return {key: position for key, position in positions.items() if isinstance(position, kind)}


def position_of[Chosen: Position](kind: type[Chosen], positions: Moves, key: str) -> Chosen | None:
    return position if isinstance(position := positions.get(key), kind) else None
