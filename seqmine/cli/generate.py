"""`seqmine generate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from seqmine.cli.options import Json, flags
from seqmine.cli.output import print_json, say
from seqmine.settings.generating import Generating


def generate(
    output: Annotated[Path, Parameter(help="File to write: .parquet, .csv or .spmf.")],
    *,
    generating: Annotated[Generating | None, flags("Customers")] = None,
    overwrite: Annotated[bool, Parameter(negative=(), help="Replace the file if it exists.")] = False,
    json: Json = False,
) -> None:
    """Write seeded synthetic transactions."""
    from seqmine.generate import generate_file

    settings = generating or Generating()
    rows = generate_file(output, overwrite=overwrite, **settings.given())
    if json:
        print_json({"output": output, "rows": rows, "customers": settings.customers, "seed": settings.seed})
    else:
        say(f"Wrote {rows:,} synthetic rows of {settings.customers:,} customers to {output}.")
