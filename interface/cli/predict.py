"""`tubefit predict`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tubefit.cli.data_options import FileOptions
from tubefit.cli.options import DataFile, grouped
from tubefit.cli.output import note, require_format, require_safe_outputs


@grouped
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file saved by fit or tune.")],
    file: DataFile,
    reading: FileOptions,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the CSV here.")] = None,
) -> None:
    """Print a CSV with one prediction for each row of a data file.

    Columns are matched by name, and the others are ignored. With --missing drop, a row that has a
    missing cell or an unseen category gets an empty prediction. Empty rows are skipped, but with
    --missing drop or fill they get an empty prediction too, to keep the lines level with a sheet's.
    """
    import numpy as np

    from tubefit.files.model import load_model
    from tubefit.support.storage import write_atomically

    require_safe_outputs([output], [model, file])
    require_format(output, "-o", ".csv", ".tsv")  # With one column, they are the same.
    fitted, table = load_model(model), reading.read(file)
    values = fitted.predict(table, missing=reading.missing)
    note(*table.notes)
    if table.empty_lines and table.lines is not None:
        if reading.missing == "refuse":
            note(
                f"{table.source}: empty rows skipped: {len(table.empty_lines):,}, the first at "
                f"line {table.empty_lines[0]}; --missing drop gives each an empty prediction"
            )
        else:
            values = np.insert(values, table.lines.searchsorted(table.empty_lines), np.nan)
    # Quoted, because CSV readers skip an empty line and would shift the rows after it.
    text = "\n".join(["prediction", *map(repr, values.tolist()), ""]).replace("nan", '""')
    if output:
        with write_atomically(output) as out:
            out.write(text.encode())
    else:
        sys.stdout.write(text)
