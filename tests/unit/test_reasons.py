"""The manual explains every reason, under its condition."""

import re

import pytest

from bufferop.status.conditions import CONDITIONS
from tests.support.cluster import ROOT


@pytest.mark.parametrize("kind", CONDITIONS)
def test_a_conditions_section_names_all_its_reasons(kind):
    page = (ROOT / "docs/troubleshooting.md").read_text()
    section = re.search(rf"(?ms)^## `{kind.__name__}`.*?(?=^## |\Z)", page)[0]
    assert [each.name for each in kind if f"`{each.name}`" not in section] == []
