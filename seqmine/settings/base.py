"""What every group of options shares."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self, cast

from pydantic import BaseModel, ConfigDict, ValidationError

from seqmine.errors import InputError, did_you_mean


class Options(BaseModel):
    """A group of options. A field is a flag, a key of seqmine.toml, a Python keyword and a flow parameter."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    alternatives: ClassVar[tuple[str, ...]] = ()
    """Options of which at most one may be set. Setting one overrules the others in a settings file."""

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: str = "") -> Self:
        """Validate, with an `InputError` that names the option. `None` leaves an option unset."""
        for name in values:
            if name not in cls.model_fields:
                raise InputError(f"{origin}Unknown option {name!r}.{did_you_mean(name, cls.model_fields)}")
        try:
            options = cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            raise InputError(origin + describe_invalid(error)) from None
        for names in cls.all_alternatives():
            given = [flag(name) for name in names if getattr(options, name) is not None]
            if len(given) > 1:
                raise InputError(f"{origin}Give only one of {' and '.join(given)}.")
        return options

    @classmethod
    def overlay(cls, given: Mapping[str, Any], saved: Mapping[str, Any]) -> Self:
        """The options given, over those saved."""
        given = {name: value for name, value in given.items() if value is not None}
        overruled = {name for names in cls.all_alternatives() if given.keys() & set(names) for name in names}
        return cls.parse({name: value for name, value in saved.items() if name not in overruled} | given)

    @classmethod
    def select(cls, settings: "Options") -> Self:
        """Only this class's options, out of more. Any that `settings` lacks have their defaults."""
        names = cls.model_fields.keys() & type(settings).model_fields.keys()
        values = {name: getattr(settings, name) for name in names}
        return cast(Self, cls.model_construct(settings.model_fields_set & names, **values))

    @classmethod
    def all_alternatives(cls) -> list[tuple[str, ...]]:
        return [vars(group)["alternatives"] for group in cls.__mro__ if "alternatives" in vars(group)]

    def given(self) -> dict[str, Any]:
        """The options that were set, and not left to their defaults."""
        return self.model_dump(exclude_unset=True)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def describe_invalid(error: ValidationError) -> str:
    problem = error.errors()[0]
    option = f"{flag(str(problem['loc'][0]))}: " if problem["loc"] else ""
    if problem["type"] == "value_error":
        message = f"{option}{problem['ctx']['error']}"
        return message if message.endswith("?") else f"{message}."
    return f"{option}{problem['msg']}, not {problem['input']!r}."
