import threading
from queue import Queue

from linstereo_ros.ros.worker import PROCESSED, Worker


def test_the_next_frame_is_inferred_while_one_is_published_and_the_newest_wins():
    inferred, published, go = Queue(), Queue(), threading.Event()

    def handle(pair):
        inferred.put(pair)
        return lambda: go.wait(10) and (published.put(pair) or PROCESSED)

    worker = Worker(handle, lambda: None)
    for number in (1, 2):
        worker.offer(number)
        assert inferred.get(timeout=10) == number
    for number in (3, 4, 5):
        worker.offer(number)
    assert published.empty() and worker.outcomes() == ({"busy": 2}, 3)
    go.set()
    assert [published.get(timeout=10) for _ in range(3)] == [1, 2, 5]
    assert worker.stop(10) and worker.outcomes() == ({"busy": 2, PROCESSED: 3}, 0)
