"""RapidOCR's three models read pages of different sizes, with no node on the CPU."""

import json

import pytest

from .ocr import PAGES
from .process import call_module


@pytest.mark.slow
def test_pages_of_different_sizes_give_the_cpu_providers_text(build):
    expected = json.loads(call_module("tests.models.ocr"))
    assert [sorted(lines) for lines in expected] == [sorted(page.lines) for page in PAGES]
    assert json.loads(call_module("tests.models.ocr", build)) == expected
