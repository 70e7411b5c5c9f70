"""Reading the values of flags."""

import re
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import typer

from bufferop.api.duration import parse_duration


def option(flag: str, meaning: str, **settings: Any) -> Any:
    """A flag, and the BUFFEROP_* variable that stands in for it."""
    variable = "BUFFEROP_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, help=meaning, envvar=variable, **settings)


def is_true(text: str) -> bool:
    """As a switch reads its variable."""
    return text.lower() in ("true", "t", "yes", "y", "on", "1")


def seconds_from_zero(text: str | float) -> float:
    """In a flag, a last number without a unit is seconds."""
    length = parse_duration(f"{text}s" if str(text)[-1:].isdigit() else str(text))
    if length is None:
        raise typer.BadParameter(f"{text!r} is not a duration; write it like 15s, 2m or 1h30m")
    return length


def seconds(text: str | float) -> float:
    if not (length := seconds_from_zero(text)):
        raise typer.BadParameter(f"{text!r} is not a duration above zero; write it like 15s or 2m")
    return length


def pairs(text: str | None, flag: str, example: str) -> dict[str, str]:
    found = (
        [re.fullmatch(r"([^=!\s]+)\s*==?\s*([^=\s]*)", part.strip()) for part in text.split(",")]
        if text is not None
        else []
    )
    if not all(found):
        raise typer.BadParameter(
            f"{text!r} is not KEY=VALUE; write it like {example}", param_hint=flag
        )
    return {each[1]: each[2] for each in found if each}


def address(text: str, flag: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
        raise typer.BadParameter(
            f"{text!r} is not HOST:PORT; write it like 127.0.0.1:8080, or :8080 for all addresses",
            param_hint=flag,
        )
    return host.strip("[]"), int(port)


def moment(text: str) -> datetime:
    """It is in the user's zone, unless it ends with an offset or with the name of another."""
    try:
        if named := re.fullmatch(r"(.*\d) +([A-Za-z][-+\w/]+)", text):
            given = datetime.fromisoformat(named[1]).replace(tzinfo=ZoneInfo(named[2]))
        else:
            given = datetime.fromisoformat(text)
        time = given.astimezone(UTC)
    except (ValueError, OverflowError, LookupError, OSError):
        time = None
    if time is None or not 2000 <= time.year < 3000:
        raise typer.BadParameter(
            f"{text!r} is not a time from 2000 to 2999; write it like 2030-01-07T09:00+01:00,"
            " or like '2030-01-07 09:00 Europe/Berlin'"
        )
    return time


def label_key(text: str | None) -> str | None:
    from pydantic import TypeAdapter, ValidationError

    from bufferop.api.fields import LabelKey

    try:
        return None if text is None else TypeAdapter[str](LabelKey).validate_python(text)
    except ValidationError:
        raise typer.BadParameter(f"{text!r} is not a label's key; write it like team") from None


def matching(pattern: str, what: str) -> Any:
    def check(text: str | None) -> str | None:
        if text is not None and not re.fullmatch(pattern, text):
            raise typer.BadParameter(f"{text!r} is not {what}")
        return text

    return check


namespace_name = matching(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "the name of a namespace")
