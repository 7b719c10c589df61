import pytest

from agentic_sdk.cli.output import CommandError
from orchestrator_cli.terminal.forms import Input

AMOUNT = Input("/amount", "Amount", "TextField", "number", {})


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("12,50", "12.50"),
        ("0,125", "0.125"),
        ("1250,125", "1250.125"),
        ("1.250", "1.250"),
        (" -,5 ", "-0.5"),
        ("+007", "7"),
        ("9007199254740993", "9007199254740993"),
    ],
)
def test_a_number_keeps_its_digits(typed, read):
    assert AMOUNT.read(typed) == read


@pytest.mark.parametrize("typed", ["1,250", "1,250.50", "1.250,50", "1 250", "ten", ",", "-"])
def test_what_could_be_misread_is_refused(typed):
    with pytest.raises(CommandError, match=r"Write (it like )?1250 or"):
        AMOUNT.read(typed)


def test_a_slider_takes_a_decimal_comma_and_does_not_round():
    slider = Input("/level", "Level", "Slider", "", {})
    assert slider.read("12,50") == 12.5
    with pytest.raises(CommandError, match="15 significant digits"):
        slider.read("0,12345678901234567891")
