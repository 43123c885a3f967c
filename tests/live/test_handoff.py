from rtgaze.live.pipeline import DEPTH, Handoff


def test_a_short_backlog_is_kept_and_a_long_one_gives_way_to_the_newest():
    dropped = []
    handoff = Handoff(dropped.append)
    for item in range(DEPTH):
        handoff.put(item)
    assert dropped == []
    handoff.put("newest")
    handoff.close()
    assert dropped == list(range(DEPTH))
    assert list(handoff) == ["newest"]
