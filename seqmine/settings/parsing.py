"""How one file is read."""

from typing import Literal

from pydantic import Field, field_validator

from seqmine.settings.base import Options
from seqmine.settings.values import Text, Texts

_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "newline": "\n"}


class Parsing(Options):
    """With a file's bytes, these determine its clean rows."""

    customer: Text | None = Field(None, description="Column that names the customer.")
    time: Text | None = Field(
        None, description="Column with the date, time or order number, or two: Date+Time, timestamp+step."
    )
    item: Text | None = Field(None, description="Column that names the item, or two: event+product.")
    label: Text | None = Field(None, description="Column with the item's display name.")
    quantity: Text | None = Field(None, description="Column with the units. A negative one is a return.")
    value: Text | None = Field(None, description="Column with the line total.")
    price: Text | None = Field(None, description="Column with the unit price.")
    segment: Text | None = Field(None, description="Column with the customer's group.")
    weight: Text | None = Field(None, description="Column with how many customers this one stands for.")
    basket: Text | None = Field(None, description="Column whose rows form one basket, such as the order.")
    attributes: Texts = Field([], description="Columns that describe the customer, for drivers.")
    where: Text | None = Field(None, description="Keep the rows that meet this SQL condition.")
    split: Text | None = Field(None, description="What stands between several items in one cell, or none.")
    blank: Texts = Field([], description="Words that stand for no item, or none. Default: NULL and the like.")
    columns: Texts = Field([], description="The names of the columns, for a file with no header.")
    date_format: Text | None = Field(
        None, description="How times are written: %d/%m/%Y, say, or number, unix or excel."
    )
    decimal: Literal["point", "comma"] | None = Field(None, description="Decimal mark of amounts.")
    separator: Text | None = Field(
        None, description="What stands between the fields of a text file, or tab or space."
    )
    encoding: Text | None = Field(None, description="Encoding of text files, such as cp1252.")
    sheet: Text | None = Field(None, description="Sheet of an Excel workbook, or all.")
    table: Text | None = Field(None, description="Table or view in a database: DuckDB, SQLite or PostgreSQL.")
    query: Text | None = Field(None, description="SELECT statement to run on that database.")

    @property
    def basket_column(self) -> str | None:
        return None if self.basket == "none" else self.basket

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
    def _usable_separator(cls, text: str | None) -> str | None:
        text = _SPELLED.get(text or "", text)
        if text is not None and (not text or set(text) & set('"\r\n\0')):
            raise ValueError(
                f"{text!r} is not a separator. Give one without quotes or line ends, or tab or space"
            )
        return text

    @field_validator("split")
    @classmethod
    def _usable_split(cls, text: str | None) -> str | None:
        if text == "":
            raise ValueError("give what stands between the items, or none")
        return _SPELLED.get(text or "", text)

    @field_validator("columns")
    @classmethod
    def _listed_names(cls, names: list[str]) -> list[str]:
        return [name.strip() for name in names[0].split(",")] if len(names) == 1 else names
