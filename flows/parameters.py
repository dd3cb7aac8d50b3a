"""Options as flow parameters, under their own names."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from prefect import Flow, flow
from pydantic import Field

from seqmine.flows.privacy import privately
from seqmine.settings import Options

Result = TypeVar("Result")


def flow_with(options: type[Options], name: str) -> Callable[[Callable[..., Result]], Flow[..., Result]]:
    """Make a flow of `function(**options)` that has a parameter for each option. None leaves one unset.

    The function validates them itself, with `parse`, so they take the same forms as everywhere else.
    """

    def decorate(function: Callable[..., Result]) -> Flow[..., Result]:
        parameters = [
            inspect.Parameter(
                option,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[Any, Field(description=field.description)],
            )
            for option, field in options.model_fields.items()
        ]
        function = privately(function)
        function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        # Prefect stores a failed flow's error whatever it is told, and by default as a pickle.
        as_flow = flow(name=name, validate_parameters=False, persist_result=False, result_serializer="json")
        return as_flow(function)

    return decorate
