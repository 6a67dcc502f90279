"""The settings of each feature. Every turn loads them, so they import nothing else."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1, le=10**9)]
Seconds = Annotated[float, Meta(gt=0, le=10**9)]
SecondsOrZero = Annotated[float, Meta(ge=0, le=10**9)]


class Section(Struct, rename="camel"):
    pass
