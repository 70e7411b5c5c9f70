"""The --price flag."""

from typing import TYPE_CHECKING, Annotated

import typer

from bufferop.cli.flags.values import pairs

if TYPE_CHECKING:
    from bufferop.api.spec import Pricing

Price = Annotated[
    str | None,
    typer.Option(
        "--price",
        metavar="PRICES",
        help="The price of an hour of a core, GiB or unit, in place of spec.pricing, as in"
        " cpu=0.05,memory=0.005,currency=USD.",
    ),
]


def pricing_in(text: str | None) -> "Pricing | None":
    from pydantic import ValidationError

    from bufferop.api.config import field_of, problem_of
    from bufferop.api.spec import Pricing

    if text is None:
        return None
    given = pairs(text, "--price", "cpu=0.05,memory=0.005")
    currency = {"currency": given.pop("currency")} if "currency" in given else {}
    try:
        per_hour = {name: float(price) for name, price in given.items()}
        return Pricing.model_validate({**currency, "perHour": per_hour})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        problem = f"{field_of(error)[-1]}: {problem_of(error)}".removeprefix("perHour: ")
    except ValueError:
        problem = f"{text!r} is not a list of prices; write it like cpu=0.05,memory=0.005"
    raise typer.BadParameter(problem, param_hint="--price")
