"""Convert between dates and model times."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal, get_args

from gwcv.errors import InputError

TimeUnit = Literal["seconds", "minutes", "hours", "days", "years"]
_SECONDS = dict(zip(get_args(TimeUnit), (1, 60, 3600, 86400, 365.25 * 86400), strict=True))


def _as_datetime(moment: date) -> datetime:
    if isinstance(moment, datetime):
        return moment.replace(tzinfo=None)
    return datetime.combine(moment, time())


@dataclass(frozen=True)
class Calendar:
    """The date of model time zero, if the study has one, and the deck's unit of time."""

    start: date | None
    time_unit: str

    def __post_init__(self) -> None:
        if self.start and not self.time_unit:
            raise InputError(
                "[model] start needs the deck's time unit, which is undefined. Set ITMUNI in the "
                "DIS package, or TIME_UNITS in MODFLOW 6's TDIS."
            )

    @property
    def origin(self) -> datetime | None:
        return _as_datetime(self.start) if self.start else None

    @property
    def seconds(self) -> float:
        """The number of seconds in one unit of model time, or 0 if the unit is undefined."""
        return _SECONDS.get(self.time_unit, 0)

    def can_date(self, time: float) -> bool:
        """Tell whether a time falls before the year 9999, with a tenth to spare for figures."""
        left = (datetime.max - (self.origin or datetime.max)).total_seconds()
        return time * self.seconds < 0.9 * left

    def spoken(self, time: float) -> str:
        """Return a model time as text: a date if the study has dates, and otherwise a number."""
        if self.origin is None:
            return f"{time:.7g}"
        moment = self.origin + timedelta(seconds=round(time * self.seconds))
        return moment.isoformat(" ", "minutes").removesuffix(" 00:00")

    def duration(self, time: float) -> str:
        """Return a span of model time as text, in years if it is long, such as "2.5 years"."""
        if (years := time * self.seconds / _SECONDS["years"]) >= 1.5:
            return f"{years:,.0f} years" if years >= 10 else f"{years:.2g} years"
        return f"{float(f'{time:.3g}'):,.10g} {self.time_unit or 'units of time'}"

    def model_time(self, moment: float | date, where: str) -> float:
        """Return a date or a model time as a model time. `where` names it in a refusal."""
        if not isinstance(moment, date):
            return moment
        if self.origin is None:
            raise InputError(
                f"{where} is a date, but the model has none. Set [model] start to the date of "
                "model time zero."
            )
        return (_as_datetime(moment) - self.origin).total_seconds() / self.seconds
