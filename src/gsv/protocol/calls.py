"""A syscall's arguments, name and result type are one class; its docstring is the reference text."""

from functools import cache
from typing import Annotated, Any, ClassVar, Generic, TypeVar, get_args

from msgspec import Meta, Struct


class Record(Struct, rename="camel"):
    """Anything that the kernel sends. Clients ignore fields that they do not know."""

    bulk: ClassVar[tuple[str, ...]] = ()  # see `pieces`


class Result(Record, kw_only=True):
    ok: bool = True


class Arguments(Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    """Anything that a client sends. A misspelt field is refused, not ignored."""

    bulk: ClassVar[tuple[str, ...]] = ()


R_co = TypeVar("R_co", bound=Result, covariant=True)


class Call(Arguments, Generic[R_co]):
    syscall: ClassVar[str]


@cache
def result_type(call: type[Call[Any]]) -> type[Any]:
    declared: type[Any] = get_args(call.__orig_bases__[0])[0]  # type: ignore[attr-defined]
    return declared


Count = Annotated[int, Meta(ge=0, le=2**53)]
Positive = Annotated[int, Meta(ge=1, le=2**53)]
Label = Annotated[str, Meta(max_length=200)]
