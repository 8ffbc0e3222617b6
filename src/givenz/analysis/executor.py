"""How the planner's steps are run: at once and in memory, or as cached jobs of the pipeline."""

from collections.abc import Callable
from typing import Concatenate, Protocol

from givenz.analysis.resources import JobInfo
from givenz.errors import GivenzError
from givenz.io.table import Table


class Executor(Protocol):
    """A returned value may be a reference to a later result, so it is only good as an argument."""

    def submit[**P, T](
        self, info: JobInfo, step: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Schedule `step(*args, **kwargs)`."""

    def ingest[**P, T](
        self,
        info: JobInfo,
        value: T,
        table_name: str,
        step: Callable[Concatenate[Table, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Register `value`, which `step` computes from the table and the other arguments."""


class ImmediateExecutor:
    """Runs each step when it is submitted."""

    def submit[**P, T](
        self, info: JobInfo, step: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        try:
            return step(*args, **kwargs)
        except GivenzError as error:
            raise type(error)(f"{info.label}: {error}") from None

    def ingest[T](self, info: JobInfo, value: T, /, *args: object, **kwargs: object) -> T:
        return value
