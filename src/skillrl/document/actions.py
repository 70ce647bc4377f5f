"""An edit, as the paper has it: (location, action, content)."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["replace", "insert_before", "insert_after", "append", "delete"]


@dataclass(frozen=True)
class Edit:
    location: str
    action: Action
    content: str = ""

    def __str__(self) -> str:
        return f"{self.action} {self.location}" + (f": {self.content}" if self.content else "")
