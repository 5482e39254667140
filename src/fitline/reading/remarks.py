"""What a pass over some inputs skipped, assumed or could not read."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fitline.notes import Note
from fitline.reading.unreadable import Unreadable


@dataclass
class Remarks:
    inputs: int = 0
    by_file: list[tuple[str, Note]] = field(default_factory=list)
    unreadable: dict[str, Unreadable] = field(default_factory=dict)  # by the column's name

    def add(self, later: Remarks) -> None:
        self.inputs += later.inputs
        self.by_file += later.by_file
        for name, record in later.unreadable.items():
            self.unreadable[name] = self.unreadable[name].merge(record) if name in self.unreadable else record

    def check(self, used: Iterable[str]) -> None:
        """Refuse the table if one of the `used` columns cannot be read. The others do no harm."""
        for name in used:
            if name in self.unreadable:
                self.unreadable[name].check()

    @property
    def notes(self) -> list[Note]:
        """One of each kind, under the name of its file unless all inputs have the very same."""
        kinds: dict[str, list[tuple[str, Note]]] = {}
        for label, note in self.by_file:
            kinds.setdefault(f"{note.template}{note.values.get('column')}{note.values.get('others')}", []).append(
                (label, note)
            )
        notes = []
        for (label, first), *others in kinds.values():
            is_universal = len(others) + 1 == self.inputs and all(note == first for _, note in others)
            if is_universal or (label in str(first.values) and not others):
                notes.append(first)
            else:
                files = f"{label} (and likewise {len(others):,} more)" if others else label
                notes.append(Note(first.code, "$files: " + first.template, {**first.values, "files": files}))
        return notes + [note for record in self.unreadable.values() for note in record.notes]
