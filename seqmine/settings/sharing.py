"""Where else a report goes."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from seqmine.settings.base import Options
from seqmine.settings.values import Text, as_list, check_database_url


class Sharing(Options):
    publish: Text | None = Field(
        None, description="Also copy each report to this fsspec URL, such as s3://bucket/reports."
    )

    write_to: Text | None = Field(
        None, description="Also write each run's tables, flat, to this postgresql:// database."
    )

    @field_validator("write_to")
    @classmethod
    def _write_to_is_a_database(cls, url: str | None) -> str | None:
        return url and check_database_url(url)

    notify_on: Annotated[list[Literal["failure", "alert", "change"]], BeforeValidator(as_list)] = Field(
        ["failure", "alert"], description="When to send a message to the Apprise URLs in SEQMINE_NOTIFY."
    )

    @field_validator("publish")
    @classmethod
    def _publish_is_a_url(cls, url: str | None) -> str | None:
        if url is not None and not url.partition("://")[2]:
            raise ValueError("give a URL, such as s3://bucket/reports or file:///mnt/reports")
        return url
