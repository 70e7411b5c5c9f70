"""The flags that say how the operator treats every config, for `run` and for what predicts it."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter
from typing import Annotated, Any

import typer

from bufferop.api import names
from bufferop.cli.flags.values import is_true, matching, option, pairs

_LARGEST = 2**31 - 1

_image_name = matching(r"[!-~]+", f"an image, such as {names.PAUSE_IMAGE}")


def _whole_number(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        try:
            if least <= int(text) <= _LARGEST:
                return int(text)
        except ValueError:
            pass
        raise typer.BadParameter(f"{text!r} is not a whole number from {least} to {_LARGEST}")

    return read


_priority = _whole_number(-_LARGEST - 1)


def _patterns(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _requests(text: str) -> tuple[tuple[str, int], ...]:
    from bufferop.api.placeholder import check_resource_names
    from bufferop.cluster.quantity import parse_resources

    given = pairs(text, "--max-requests", "cpu=100,memory=400Gi")
    try:
        check_resource_names(given)
        return tuple(parse_resources(given).items())
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


_LIST = "Separate them with commas; * matches anything."
_FLAGS: dict[str, tuple[Callable[[str], object], str, str]] = {
    "placeholder_image": (
        _image_name,
        "IMAGE",
        f"The image for configs that name none. Default: {names.PAUSE_IMAGE}.",
    ),
    "allowed_images": (
        _patterns,
        "PATTERNS",
        f"The only other images that configs may run or pull. {_LIST} Default: any.",
    ),
    "priority_cutoff": (
        _priority,
        "PRIORITY",
        "The priority below which your autoscaler ignores pods, for a warning. Default: -10.",
    ),
    "max_placeholders": (_whole_number(0), "COUNT", "The most placeholders of all configs."),
    "max_requests": (
        _requests,
        "RESOURCES",
        "The most that all placeholders may request as admitted, as in cpu=100,memory=4Ti.",
    ),
    "max_spare_nodes": (_whole_number(0), "COUNT", "The most spare nodes of all configs."),
    "allowed_namespaces": (
        _patterns,
        "PATTERNS",
        f"The only namespaces that get placeholders. {_LIST} Default: all.",
    ),
    "suspend_all": (is_true, "", "Remove every placeholder of every config."),
}
"""By the field of a Policy: how to read the value, its name in the help, and its meaning."""


def with_flags(command: Callable[..., None], *only: str) -> Callable[..., None]:
    """Give a command these flags, or all. It reads them with `policy_fields`."""
    own = list(inspect.signature(command).parameters.values())

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**given: object) -> None:
        command(**{each.name: given[each.name] for each in own})

    added = []
    for name in only or _FLAGS:
        (_, metavar, meaning), flag = _FLAGS[name], f"--{name.replace('_', '-')}"
        switch = Annotated[bool | None, option(f"{flag}/--no-{flag[2:]}", meaning)]
        kind = Annotated[str | None, option(flag, meaning, metavar=metavar)] if metavar else switch
        added.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind))
    vars(run).update(__signature__=inspect.Signature(own + added))
    return run


def policy_fields(given: Mapping[str, object]) -> dict[str, Any]:
    """The fields of a Policy for those of these flags, named as parameters, that have a value."""
    fields = {}
    for name, (read, _, _) in _FLAGS.items():
        if given.get(name) is not None:
            try:
                fields[name] = read(str(given[name]))
            except typer.BadParameter as error:
                error.param_hint = f"--{name.replace('_', '-')}"
                raise
    return fields
