from linstereo_ros.faults import warning
from linstereo_ros.streams.fault_board import FaultBoard


def test_the_board_throttles_the_log_and_clears_on_recovery():
    log, now = [], [0.0]
    board = FaultBoard(lambda level, text: log.append(text), lambda: now[0])
    for now[0] in (0, 1, 11):
        board.report("a", [warning("late", f"Late by {now[0]} s", "Hurry")])
    board.report("a")
    assert log == ["Late by 0 s. Hurry.", "Late by 11 s. Hurry.", "Recovered from: late."]
    assert len(board.take()) == 1 and board.take() == []
