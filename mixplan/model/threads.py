"""Each numerical operation runs on one thread, and independent pieces of work share two."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

THREADS = 2


@contextmanager
def one_thread() -> Iterator[None]:
    """Tensors this small gain nothing from threads, and results then do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(THREADS, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


def side_by_side[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """For work on large arrays, during which torch and NumPy let another thread run."""
    with thread_pool() as pool:
        return [*pool.map(work, items)]
