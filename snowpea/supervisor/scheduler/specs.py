"""Reads a schedule as people write it. What could mean two things is refused."""

import re
import unicodedata
from datetime import date, datetime, time, timedelta

from cronsim import CronSimError

from snowpea.config.errors import ConfigError
from snowpea.supervisor.scheduler.timetable import Cron, Interval, Once, Timetable
from snowpea.supervisor.scheduler.zones import local, shown, zone

EXAMPLES = (
    '"every day at 9am", "weekdays at 17:30", "every mon and thu at 8:15", "every 30m",'
    ' "in 10 minutes", "tomorrow at noon", "2031-01-31 09:00", or cron such as "0 9 * * 1-5"'
)
LONGEST_SEC = 10 * 366 * 86_400

_UNITS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds 초",
        60: "m min mins minute minutes 분",
        3600: "h hr hrs hour hours 시간",
        86_400: "d day days 일",
        604_800: "w wk wks week weeks 주",
    }.items()
    for name in names.split()
}
_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: n for n, word in enumerate(_NUMBER_WORDS.split(), 1)} | {"a": 1, "an": 1}
_WEEK = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_MONTHS = "january february march april may june july august september october november december"
_DAY_GROUPS = {"day": "*", "weekday": "1-5", "weekend": "0,6"}
_SYNONYMS = {
    r"^@hourly$": "0 * * * *",
    r"^@(daily|midnight)$": "0 0 * * *",
    r"^@weekly$": "0 0 * * 0",
    r"^@monthly$": "0 0 1 * *",
    r"^@(yearly|annually)$": "0 0 1 1 *",
    r"^hourly$": "every hour",
    r"\b(daily|everyday|매일)\b": "every day",
    r"\bmonthly\b": "every month",
    r"^(weekly|every week)( on)?(?= [a-z]+day)": "every",
    r"\beach\b": "every",
    r"^매 ?(\d.*)$": r"every \1",
    r"^(.+?) ?마다$": r"every \1",
    r"^(.+?) ?(?:뒤|후|from now)$": r"in \1",
    r"\bhalf (an )?hour\b": "30m",
    r"\b([ap])\.m\b\.?": r"\1m",
    r"\bnoon\b": "12pm",
    r"\bmidnight\b": "12am",
    r"^tonight\b": "today evening",
    r"^this (?=morning|afternoon|evening)": "today ",
    r"^every (?=morning|afternoon|evening)": "every day ",
    r" mornings? at ((?:0?[1-9]|1[01])(?::\d\d)?) ?(?:am)?$": r" at \1am",
    r" afternoons? at ((?:[1-6]|12)(?::\d\d)?) ?(?:pm)?$": r" at \1pm",
    r" evenings? at ((?:[4-9]|1[01])(?::\d\d)?) ?(?:pm)?$": r" at \1pm",
    r" (?:afternoon|evening)s?(?= at (?:1[3-9]|2\d))": "",
}

_AND = r"(?:, and |, ?| and )"
_TIME = r"\d{1,2}(?::\d\d){0,2}(?: ?[ap]m)?"
_TIMES = rf"(?P<times>{_TIME}(?:{_AND}{_TIME})*)"
_DAYS_THEN_TIMES = re.compile(rf"(?:(?P<days>.+?),? )??(?:at )?{_TIMES}")
_NO_DATE = rf"(?!\d+ (?:of )?(?:{'|'.join(month[:3] for month in _MONTHS.split())}))"
_TIMES_THEN_DAYS = re.compile(rf"{_NO_DATE}(?:at )?{_TIMES},? (?P<days>.+)")
_DAY_OF_MONTH = re.compile(
    r"(?:every month on )?(?:the )?(?:(\d\d?)(?:st|nd|rd|th)?|last day)(?: of every month)?"
)
_DAY, _MONTH = r"(?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
_MONTH_THEN_DAY = re.compile(f"{_MONTH} {_DAY}")
_DAY_THEN_MONTH = re.compile(f"{_DAY} (?:of )?{_MONTH}")
_AMOUNT = rf"(\d{{1,9}}(?:\.\d{{1,3}})?|(?:{'|'.join(_NUMBERS)})(?= )) ?([^\W\d]++)"


class _Unclear(Exception):
    pass


def parse_spec(spec: str, zone_name: str, now: int) -> Timetable:
    """The result has a slot after `now`."""
    try:
        timetable = _read(_normal(spec), zone_name, now)
        first = timetable.after(now)
    except (_Unclear, CronSimError, ValueError, OverflowError) as error:
        cause = f" ({str(error).lower()})" if str(error) else ""
        raise ConfigError(f"the schedule {spec!r} is unclear{cause}. Try {EXAMPLES}") from None
    if first is None:
        raise ConfigError(f"{spec!r} has no time to come; it is now {shown(now, zone_name)}")
    return timetable


def _normal(spec: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", spec).lower().lstrip("\ufeff").split())
    text = text.removesuffix(".")
    for pattern, replacement in _SYNONYMS.items():
        text = re.sub(pattern, replacement, text)
    return text


def _read(text: str, zone_name: str, now: int) -> Timetable:
    first, _, rest = text.partition(" ")
    if re.fullmatch(r"([\d*,/-]+ ){2}\S+( \S+){2,3}", text):
        return Cron(text, zone_name)
    if re.fullmatch(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d[\d:.]*(z|[+-][\d:]+)?", text):
        written = datetime.fromisoformat(text.upper())
        return _once(written.replace(tzinfo=written.tzinfo or zone(zone_name)))
    if first in ("in", "after") and (length := _duration(rest)):
        return Once(now + length)
    if first == "every":
        if _UNITS.get(rest, 0) >= _UNITS["day"] or rest == "month":
            raise _Unclear("say at what time")
        if length := _duration(f"1{rest}" if rest in _UNITS else rest):
            return Interval(now, length)
    if _duration(text):
        raise _Unclear(f'say "in {text}" or "every {text}"')
    if found := _TIMES_THEN_DAYS.fullmatch(text) or _DAYS_THEN_TIMES.fullmatch(text):
        if text.isdecimal():
            raise _Unclear
        days = found["days"] or ""
        if len(days) >= len("on mon") and any(f"on {day}".startswith(days) for day in _WEEK):
            raise _Unclear(f'say "every {days[3:]}" or "next {days[3:]}"')
        days = days.removeprefix("on ")
        times = sorted({_clock_time(each) for each in re.split(_AND, found["times"])})
        return _single(days, times, local(now, zone_name)) or Cron(_cron(days, times), zone_name)
    raise _Unclear


def _duration(text: str) -> int | None:
    if not re.fullmatch(rf"(?:{_AMOUNT}(?:{_AND}| )?)+", text):
        return None
    amounts = re.findall(_AMOUNT, text)
    if any(unit not in _UNITS for _, unit in amounts):
        return None
    seconds = sum(float(_NUMBERS.get(count, count)) * _UNITS[unit] for count, unit in amounts)
    if not 1 <= seconds <= LONGEST_SEC:
        raise _Unclear("a length of time must be between a second and ten years")
    return round(seconds * 1000)


def _clock_time(text: str) -> time:
    hour, *rest = map(int, re.findall(r"\d+", text))
    if text.endswith("m"):
        if not 1 <= hour <= 12:
            raise _Unclear(f"{text} is no time of day")
        hour = hour % 12 + 12 * text.endswith("pm")
    minute, second, *_ = *rest, 0, 0
    return time(hour, minute, second)


def _single(days: str, times: list[time], now: datetime) -> Once | None:
    """None unless `days` names one day."""
    today = now.date()
    if days in ("", "today", "tomorrow"):
        is_tomorrow = days == "tomorrow" or (not days and times[0] <= now.time())
        day = today + timedelta(is_tomorrow)
    elif days.startswith(("next ", "this ")):
        ahead = (_weekday(days[5:]) - today.isoweekday()) % 7
        day = today + timedelta(ahead or 7 * days.startswith("next"))
    elif re.fullmatch(r"\d{4}-\d\d-\d\d", days):
        day = date.fromisoformat(days)
    elif named := _month_and_day(days):
        has_passed = (*named, times[0]) <= (now.month, now.day, now.time())
        day = date(now.year + has_passed, *named)
    else:
        return None
    if len(times) > 1:
        raise _Unclear('several times need "every day" or the like')
    return _once(datetime.combine(day, times[0], now.tzinfo))


def _month_and_day(text: str) -> tuple[int, int] | None:
    if found := _MONTH_THEN_DAY.fullmatch(text) or _DAY_THEN_MONTH.fullmatch(text):
        for number, month in enumerate(_MONTHS.split(), 1):
            if month.startswith(found["month"]):
                return number, int(found["day"])
    return None


def _once(moment: datetime) -> Once:
    if moment.year >= date.max.year:
        raise _Unclear("that is too far off")
    return Once(int(moment.timestamp() * 1000))


def _cron(days: str, times: list[time]) -> str:
    hours, minutes = sorted({t.hour for t in times}), sorted({t.minute for t in times})
    if len(hours) * len(minutes) != len(times) or any(each.second for each in times):
        raise _Unclear("the times of one job must share their minutes, and have no seconds")
    clock = f"{','.join(map(str, minutes))} {','.join(map(str, hours))}"
    if "every month" in days and (found := _DAY_OF_MONTH.fullmatch(days)):
        return f"{clock} {found[1] or 'L'} * *"
    named = re.split(_AND, days.removeprefix("every "))
    return f"{clock} * * {','.join(map(_days_of_week, named))}"


def _days_of_week(text: str) -> str:
    if group := _DAY_GROUPS.get(text.removesuffix("s")):
        return group
    ends = [_weekday(name) for name in re.split(r" ?- ?| to | through ", text, maxsplit=1)]
    return ",".join(str((ends[0] + step) % 7) for step in range((ends[-1] - ends[0]) % 7 + 1))


def _weekday(name: str) -> int:
    for number, day in enumerate(_WEEK):
        if len(name) >= 3 and f"{day}s".startswith(name):
            return number
    raise _Unclear
