import threading

import pytest

from hsitune.kernels import threads


def test_tasks_abreast_keep_their_order_and_read_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(threads, "threads_abreast", lambda: 2)
    meeting, read = threading.Barrier(2, timeout=60), []

    def square(number):
        meeting.wait()  # which a lone thread never passes
        return number**2

    results = threads.abreast(square, (read.append(number) or number for number in range(10)))
    assert next(results) == 0 and len(read) == 3
    assert list(results) == [number**2 for number in range(1, 10)]


def test_an_error_abreast_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(threads, "threads_abreast", lambda: 2)
    with pytest.raises(ZeroDivisionError):
        list(threads.abreast(lambda number: 1 / number, [2, 1, 0, 3]))
