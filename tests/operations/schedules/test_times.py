from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from orchestrator.operations.schedules.times import cron_times, validate_cron


def times(cron, zone, after, count=3):
    found = islice(cron_times(cron, zone, datetime.fromisoformat(after)), count)
    return [f"{at.astimezone(ZoneInfo(zone)):%m-%d %H:%M %z}" for at in found]


def test_a_time_that_the_clocks_skip_comes_once_they_have_changed():
    assert times("30 2 * * *", "Europe/Berlin", "2027-03-27T00:00+01:00") == [
        "03-27 02:30 +0100",
        "03-28 03:00 +0200",
        "03-29 02:30 +0200",
    ]


def test_a_time_that_the_clocks_repeat_comes_once():
    assert times("30 1 * * *", "America/New_York", "2027-11-07T00:00-04:00", 2) == [
        "11-07 01:30 -0400",
        "11-08 01:30 -0500",
    ]
    in_second_pass = "2027-11-07T01:10-05:00"
    assert times("30 1 * * *", "America/New_York", in_second_pass, 1) == ["11-08 01:30 -0500"]


def test_an_hourly_time_goes_on_through_a_repeated_hour():
    assert times("@hourly", "Europe/Berlin", "2027-10-31T01:30+02:00") == [
        "10-31 02:00 +0200",
        "10-31 02:00 +0100",
        "10-31 03:00 +0100",
    ]


def test_either_the_day_of_the_month_or_the_weekday_is_enough():
    assert times("0 9 13 * fri", "UTC", "2027-01-02T00:00Z") == [
        "01-08 09:00 +0000",
        "01-13 09:00 +0000",
        "01-15 09:00 +0000",
    ]


def test_spacing_does_not_matter():
    assert validate_cron(" 0\t9  * * MON-fri\r\n") == "0 9 * * MON-fri"


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("", "five fields"),
        ("0 0 9 * * *", "five fields"),
        ("@reboot", "five fields"),
        ("60 * * * *", "bad minute"),
        ("0 9 ? * MON", "bad day-of-month"),
        ("0 9 * * FRI-MON", "bad day-of-week"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("0 0 */31 2 MON#2", "no date matches"),
        ("*/90 * * * *", "everySeconds"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "`timezone`"),
    ],
)
def test_a_bad_expression_is_refused_with_its_cause(cron, cause):
    with pytest.raises(ValueError, match=cause):
        validate_cron(cron)
