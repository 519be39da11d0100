from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragvigil.pipeline.partitions import Window, period_of

LAYOUTS = ["year=%Y/month=%m/day=%d/hour=%H", "dt=%Y-%m-%d", "logs/%Y/%m/%d/%H", "%Y-%m-%d/eu"]


@given(
    day=st.dates(date(2000, 1, 2), date(2099, 12, 30)),
    layout=st.sampled_from(LAYOUTS),
    zone=st.integers(-12, 14),
    hour=st.integers(0, 23),
)
def test_no_folder_on_the_way_to_a_wanted_object_is_passed_over(day, layout, zone, hour):
    time = datetime(day.year, day.month, day.day, hour, tzinfo=UTC)
    window = Window(time, time + timedelta(seconds=1))
    parts = (time + timedelta(hours=zone)).strftime(layout).split("/")

    periods = [period_of("/".join(parts[: depth + 1])) for depth in range(len(parts))]

    assert not any(period and window.misses(period) for period in periods)
    assert Window(time + timedelta(days=3)).misses(periods[-1])


@pytest.mark.parametrize("folder", ["2019", "tenant=2019", "2019/77", "v2019-01-01", "2019/1234"])
def test_other_numbers_are_not_dates(folder):
    assert period_of(folder) is None
