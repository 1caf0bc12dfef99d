"""What the user has said about a file. The farm remembers it, so that a rerun undoes nothing."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

# In a run over several files, these serve only the files that cannot be read without them.
FALLBACKS = (
    "crop",
    "date",
    "yield_unit",
    "crs",
    "moisture_basis",
    "moisture",
    "already_standard",
    "flow_unit",
    "length_unit",
    "swath_unit",
    "speed_unit",
)


@dataclass(frozen=True)
class Choices:
    """Every value is one that JSON can hold."""

    stated: dict[str, Any] = field(default_factory=dict)  # these overrule the file
    rows: list[dict[str, Any]] = field(default_factory=list)  # of the plan, each about one field
    fallbacks: dict[str, Any] = field(default_factory=dict)
    fields: str | None = None  # a digest of the polygons

    def after(self, earlier: "Choices") -> "Choices":
        """These choices, completed by the earlier ones."""
        return Choices(
            earlier.stated | self.stated,
            self.rows or earlier.rows,
            earlier.fallbacks | self.fallbacks,
            self.fields or earlier.fields,
        )

    def using(self, fallbacks: Any) -> "Choices":
        """These choices, less the fallbacks that were not needed."""
        return replace(self, fallbacks={name: self.fallbacks[name] for name in sorted(fallbacks)})

    def about(self, rows: np.ndarray) -> dict[str, Any]:
        """The choices that apply to the field made of these rows of the file."""
        general = [row for row in self.rows if "point" not in row]
        specific = [row for row in self.rows if row.get("point", -1) in rows]
        if self.rows and not (general or specific):
            return {"add": False}
        return {"add": True} | self.stated | (specific or general or [{}])[0]
