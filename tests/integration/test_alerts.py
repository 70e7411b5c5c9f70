"""Every alert is documented, and has a case for promtool."""

import yaml

from tests.support.cluster import ROOT
from tests.support.prometheus import ALERT_CASES, ALERTS


def test_each_alert_has_a_runbook_section_and_a_case_in_which_it_fires():
    manual = (ROOT / "docs/operate/monitoring.md").read_text()
    cases = yaml.safe_load(ALERT_CASES.read_text())["tests"]
    checks = [check for case in cases for check in case.get("alert_rule_test", [])]

    assert {check["alertname"] for check in checks if "exp_alerts" in check} == ALERTS.keys()
    for name, alert in ALERTS.items():
        assert f"\n### {name}\n" in manual
        assert alert["annotations"]["runbook"] == f"docs/operate/monitoring.md#{name.lower()}"
