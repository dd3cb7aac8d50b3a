"""How the input is read and formed into baskets."""

from typing import Literal

from pydantic import Field

from seqmine.settings.base import Options
from seqmine.settings.values import DurationText, Text, Texts


class Reading(Options):
    alternatives = ("basket", "bucket", "session_gap")

    customer: Text | None = Field(None, description="Column that names the customer.")
    time: Text | None = Field(None, description="Column with the date, time or order number.")
    item: Text | None = Field(None, description="Column that names the item.")
    label: Text | None = Field(None, description="Column with the item's display name.")
    quantity: Text | None = Field(None, description="Column with the units. A negative one is a return.")
    value: Text | None = Field(None, description="Column with the line total.")
    price: Text | None = Field(None, description="Column with the unit price.")
    segment: Text | None = Field(None, description="Column with the customer's group.")
    weight: Text | None = Field(None, description="Column with how many customers this one stands for.")
    items: Text | None = Field(None, description="Item catalogue file, keyed by the item column.")
    level: Texts = Field([], description="Catalogue column to mine by. Several mine across levels.")
    basket: Text | None = Field(None, description="Column whose rows form one basket, such as the order.")
    bucket: Literal["hour", "day", "week", "month"] | None = Field(
        None, description="Make one basket of each such period."
    )
    session_gap: DurationText | None = Field(None, description="Start a new basket after a longer pause.")
    since: Text | None = Field(None, description="First day to use, or a duration back from the end.")
    until: Text | None = Field(None, description="Last day to use.")
    timezone: Text = Field("UTC", description="Where days begin, such as Europe/Berlin.")
    date_format: Text | None = Field(None, description="How times are written, such as %d/%m/%Y.")
    encoding: Text | None = Field(None, description="Encoding of text files, such as cp1252.")
    sheet: Text | None = Field(None, description="Sheet of an Excel workbook.")
