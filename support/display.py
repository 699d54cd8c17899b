"""How results show themselves at a prompt and in a notebook."""

from abc import ABC, abstractmethod
from html import escape
from typing import Any


class Displayed(ABC):
    """Gives a class a repr and a Jupyter table from one list of facts."""

    @abstractmethod
    def _facts(self) -> dict[str, Any]: ...

    def _texts(self) -> list[tuple[str, str]]:
        return [
            (name, f"{value:.7g}" if isinstance(value, float) else str(value))
            for name, value in self._facts().items()
        ]

    def __repr__(self) -> str:
        facts = ", ".join(f"{name}={text}" for name, text in self._texts())
        return f"{type(self).__name__}({facts})"

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th>{escape(name)}</th><td style="text-align:left">{escape(text)}</td></tr>'
            for name, text in self._texts()
        )
        return f"<table><caption>{type(self).__name__}</caption>{rows}</table>"
