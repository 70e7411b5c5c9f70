"""The one grammar for durations, in configs and in flags: 500ms, 45m, 1.5h, 1h30m or 2d."""

import re

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = rf"([0-9]{{1,8}}(?:\.[0-9]{{1,9}})?)({'|'.join(_SECONDS)})"
PATTERN = f"^({_PART})+$"


def parse_duration(text: str) -> float | None:
    """Return the seconds, or None if the text is not a duration."""
    if not re.fullmatch(PATTERN, text):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))


def check_duration(duration: str) -> str:
    """For a field of the spec."""
    if not 1 <= (parse_duration(duration) or 0) <= 366 * 86400:
        raise ValueError(f"{duration!r} is not from 1s to 366d; write it like 45m, 1h30m or 2d")
    return duration
