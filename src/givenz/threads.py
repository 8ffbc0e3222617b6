"""Keep BLAS to one thread while a test runs, and use its thread budget for whole blocks of rows.

The matrices are too small to gain from more. NumPy and SciPy each bring a pool of their own,
and the two slow each other down; one thread also makes results independent of the core count.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack
from functools import cached_property
from threading import Lock

from threadpoolctl import ThreadpoolController

MAX_THREADS = 4


class _OneBlasThread(ContextDecorator):
    """The limit is process-wide, so it is lifted only when the last caller leaves.

    allowed: the threads that BLAS had, which follow OMP_NUM_THREADS and the cores at hand.
    """

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = Lock(), 0, ExitStack()
        self.allowed = 1

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                limit = self._limit.enter_context(self._pools.limit(limits=1))
                self.allowed = limit.get_original_num_threads().get("blas") or MAX_THREADS
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.close()


one_blas_thread = _OneBlasThread()


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], use_threads: bool
) -> Iterator[R]:
    """Like `map`, but on several threads if `use_threads`. The results keep their order."""
    if not use_threads or one_blas_thread.allowed == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(min(one_blas_thread.allowed, MAX_THREADS)) as pool:
        yield from pool.map(function, items)
