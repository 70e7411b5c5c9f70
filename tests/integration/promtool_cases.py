"""The alerts on made-up series, in promtool. Run them with `hack/test -e promtool`.

The file's name keeps it out of pytest's default collection, which must work without promtool.
"""

from tests.support.cluster import run_program
from tests.support.programs import find_promtool
from tests.support.prometheus import ALERT_CASES, RULES


async def test_the_rules_pass_promtools_checks_and_cases():
    promtool = await find_promtool()

    await run_program(promtool, "check", "rules", "--lint-fatal", RULES)
    await run_program(promtool, "test", "rules", ALERT_CASES)
