from datetime import datetime
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snowpea.config.errors import ConfigError
from snowpea.supervisor.scheduler import zones
from snowpea.supervisor.scheduler.specs import parse_spec
from snowpea.supervisor.scheduler.timetable import Cron, Interval, arrears, slots_from

NEW_YORK = "America/New_York"


def moment(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


WEDNESDAY = moment("2031-01-15T10:00-05:00")


def next_runs(spec, now=WEDNESDAY, count=2, form="%a %d %H:%M"):
    timetable = parse_spec(spec, NEW_YORK, now)
    slots = islice(slots_from(timetable, timetable.after(now)), count)
    return ", ".join(f"{zones.local(slot, NEW_YORK):{form}}" for slot in slots)


MEANINGS = {
    "Thu 16 09:00, Fri 17 09:00": [
        *("every day at 9am", "daily 09:00", "0 9 * * *", "0 0 9 * * *", "매일 09:00"),
        *("\ufeff Every  Day at 9 A.M.\r\n", "at 9am every day", "each day at 9", "9:00 daily"),
    ],
    "Wed 15 17:30, Thu 16 17:30": ["weekdays at 17:30", "every weekday at 5:30pm"],
    "Sat 18 12:00, Sun 19 12:00": ["weekends at noon", "on weekends at 12pm", "sat-sun 12:00"],
    "Mon 20 10:00, Mon 27 10:00": ["monday 10:00", "on mondays at 10", "weekly on monday at 10am"],
    "Thu 16 08:15, Mon 20 08:15": ["every mon and thu at 8:15", "Mon, Thurs at 08:15"],
    "Wed 15 17:00, Thu 16 09:00": ["every day at 9am and 5pm", "0 9,17 * * MON-FRI"],
    "Thu 16 00:00, Fri 17 00:00": ["@daily", "every day at midnight", "daily at 12am"],
    "Sat 01 09:00, Sat 01 09:00": ["every month on the 1st at 9", "the 1st of each month at 9am"],
    "Fri 31 09:00, Fri 28 09:00": ["on the last day of every month at 9am"],
    "Wed 15 10:30, Wed 15 11:00": ["every 30m", "every half hour", "매 30분", "30분마다"],
    "Wed 15 11:00, Wed 15 12:00": ["every hour", "hourly", "every 60 minutes"],
    "Wed 15 10:10": ["in 10 minutes", "in ten mins", "10분 뒤", "10 minutes from now", "in 600s"],
    "Wed 15 11:30": ["after 1h 30m", "in 1h30m", "in 1.5 hours", "in an hour and 30 minutes"],
    "Thu 16 09:00": ["at 9am", "tomorrow 9:00", "9am tomorrow", "2031-01-16T14:00:00Z"],
    "Wed 15 17:00": ["at 5pm", "today at 17:00", "17:00", "this wednesday at 5pm"],
    "Thu 16 07:00, Fri 17 07:00": ["every morning at 7", "weekday mornings at 7am"],
    "Wed 15 21:00": ["tonight at 9", "this evening at 21:00", "15 January at 9pm", "jan 15 21:00"],
    "Thu 15 09:00": ["on January 15th at 9", "the 15th of jan at 9am", "9am on jan 15"],
    "Wed 22 09:00": ["next wednesday at 9", "2031-01-22 09:00", "on 2031-01-22 at 9am"],
}


@pytest.mark.parametrize("expected", MEANINGS)
def test_a_spec_means_what_people_mean_by_it(expected):
    assert {spec: next_runs(spec) for spec in MEANINGS[expected]} == dict.fromkeys(
        MEANINGS[expected], expected
    )


@pytest.mark.parametrize(
    "spec",
    [
        *("", "sometimes", "30m", "9", "every day", "daily", "every 5", "every 0s", "in 0.1s"),
        *("every other day at 9", "every 2 days at 9am", "on friday at 5pm", "at 25:00", "13pm"),
        *("every day at 9:00 and 17:30", "at 9am and 5pm", "in 2 months", "in 999999999w"),
        *("61 * * * *", "0 0 31 2 *", "* * * *", "2031-02-30 09:00", "every day at 9am PST"),
        *("tonight at 1", "every morning at 7pm", "jan 5", "feb 30 at 9", "at 5pm on fri"),
        *("9999-12-31 23:59", "every month on the 32nd at 9", "a aa " * 39 + "!"),
    ],
)
def test_an_unclear_spec_is_refused_with_examples(spec):
    with pytest.raises(ConfigError, match=r"unclear.*every day at 9am"):
        parse_spec(spec, NEW_YORK, WEDNESDAY)


@pytest.mark.parametrize("spec", ["today at 9am", "2020-01-01 09:00"])
def test_a_past_time_is_refused_with_the_present_one(spec):
    with pytest.raises(ConfigError, match="it is now Wed 2031-01-15 10:00"):
        parse_spec(spec, NEW_YORK, WEDNESDAY)


WORDS = "every in at on day weekdays mon next month the 1st of and , 9 30m 5pm 17:30 * */5 L 1-5 0"


@given(st.text(max_size=30) | st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join))
def test_any_text_is_refused_or_has_a_time_to_come(spec):
    try:
        timetable = parse_spec(spec, NEW_YORK, WEDNESDAY)
    except ConfigError:
        return
    assert timetable.after(WEDNESDAY) > WEDNESDAY


@pytest.mark.parametrize("spec", ["30 {} * * *", "15 30 {} * * *"])
def test_a_clock_time_comes_once_on_the_days_that_dst_changes(spec):
    form = "%d %H:%M %Z"
    spring = next_runs(spec.format(2), moment("2031-03-08T12:00-05:00"), form=form)
    assert spring == "09 03:00 EDT, 10 02:30 EDT"
    autumn = next_runs(spec.format(1), moment("2031-11-01T12:00-04:00"), form=form)
    assert autumn == "02 01:30 EDT, 03 01:30 EST"
    second_time_round = moment("2031-11-02T01:10-05:00")
    assert next_runs(spec.format(1), second_time_round, 1, form) == "03 01:30 EST"


TIMETABLES = st.sampled_from(
    [Interval(0, 7000), Interval(0, 86_400_000)]
    + [
        Cron(expression, zone)
        for expression in ("*/20 * * * *", "30 1,2 * * *", "*/30 0 2 * * *")
        for zone in (NEW_YORK, "Australia/Lord_Howe")
    ]
)
CHANGES = st.sampled_from(["2031-03-08", "2031-04-05", "2031-10-04", "2031-11-01"])


@given(TIMETABLES, CHANGES, st.lists(st.integers(-(10**7), 10**8), max_size=12))
def test_no_slot_is_dealt_with_twice_however_the_clock_jumps(timetable, day, jumps):
    now = moment(f"{day}T00:00Z")
    due, seen = timetable.after(now), []
    for jump in jumps:
        if due <= (now := now + jump):
            owed = arrears(timetable, due, now, grace=3_600_000)
            assert due in (owed.run, *owed.missed[:1])
            assert owed.run is None or now - 3_600_000 < owed.run <= now < owed.next_at
            seen += [*owed.missed, *filter(None, [owed.run])]
            due = owed.next_at
    assert seen == sorted(set(seen))


@pytest.mark.parametrize(
    ("setting", "name"),
    [("asia/seoul", "Asia/Seoul"), (":Europe/Paris", "Europe/Paris"), ("", "UTC")],
)
def test_the_zone_comes_from_tz(setting, name):
    assert zones.name_in({"TZ": setting}) == name


@pytest.mark.parametrize("name", ["Mars/Olympus", "../../etc/passwd", "KST-9", "Europe"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(ConfigError, match="no time zone"):
        zones.name_in({"TZ": name})
