"""The options that lead from a data file to arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from tubefit.cli.output import note

if TYPE_CHECKING:
    from tubefit.files.encoding import Dataset
    from tubefit.files.table import Table


@dataclass(frozen=True)
class FileOptions:
    """How to read a data file."""

    missing: Annotated[
        Literal["refuse", "drop", "fill"],
        Option(help="For a missing cell: stop, drop its row, or fill in the mean or commonest."),
    ] = "refuse"
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether a row names the columns. [default: detect]"),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="The decimal mark. [default: detect]")
    ] = None
    encoding: Annotated[
        str | None,
        Option(metavar="NAME", help="The text encoding. [default: UTF-8, UTF-16 or Windows-1252]"),
    ] = None

    def read(self, file: Path) -> Table:
        from tubefit.files.table import read_table

        return read_table(file, header=self.header, decimal=self.decimal, encoding=self.encoding)


@dataclass(frozen=True)
class DataOptions(FileOptions):
    """How to read a data file, and what its columns are for."""

    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The column to predict. [default: the last]")
    ] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None
    nominal: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Read a column as categories. Repeatable.")
    ] = None
    sample_weight: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that holds the rows' weights.")
    ] = None

    def load(self, file: Path | Table, *, scale: bool = True) -> Dataset:
        """The file as arrays, inputs in [0, 1] if `scale`. What was left out goes to stderr."""
        from tubefit.files.encoding import encode

        dataset = encode(
            self.read(file) if isinstance(file, Path) else file,
            target=self.target,
            ignore=self.ignore or (),
            nominal=self.nominal or (),
            sample_weight=self.sample_weight,
            missing=self.missing,
            scale=scale,
        )
        note(*dataset.notes)
        return dataset
