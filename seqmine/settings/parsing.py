"""How one file is read."""

from typing import Literal

from pydantic import Field, field_validator

from seqmine.settings.base import Options
from seqmine.settings.values import Text


class Parsing(Options):
    """With a file's bytes, these determine its clean rows."""

    customer: Text | None = Field(None, description="Column that names the customer.")
    time: Text | None = Field(
        None, description="Column with the date, time or order number, or two: Date+Time."
    )
    item: Text | None = Field(None, description="Column that names the item.")
    label: Text | None = Field(None, description="Column with the item's display name.")
    quantity: Text | None = Field(None, description="Column with the units. A negative one is a return.")
    value: Text | None = Field(None, description="Column with the line total.")
    price: Text | None = Field(None, description="Column with the unit price.")
    segment: Text | None = Field(None, description="Column with the customer's group.")
    weight: Text | None = Field(None, description="Column with how many customers this one stands for.")
    basket: Text | None = Field(None, description="Column whose rows form one basket, such as the order.")
    date_format: Text | None = Field(
        None, description="How times are written: %d/%m/%Y, say, or number, unix or excel."
    )
    decimal: Literal["point", "comma"] | None = Field(None, description="Decimal mark of amounts.")
    separator: Text | None = Field(None, description="Character between the fields of a text file, or tab.")
    encoding: Text | None = Field(None, description="Encoding of text files, such as cp1252.")
    sheet: Text | None = Field(None, description="Sheet of an Excel workbook, or all.")
    table: Text | None = Field(None, description="Table or view in a DuckDB or SQLite file.")
    query: Text | None = Field(None, description="SELECT statement to run on a DuckDB or SQLite file.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not an encoding. Write one like utf-8 or cp1252") from None
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
        if text is not None and (len(text) != 1 or not text.isascii() or text in '"\r\n\0'):
            raise ValueError(f"{text!r} is not a separator. Give one character, or tab or space")
        return text
