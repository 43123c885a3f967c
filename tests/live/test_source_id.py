from contextlib import ExitStack, closing

from rtgaze.capture.video_file import VideoFile
from rtgaze.live.outlets import Outlets, source_id_of


def test_trackers_on_one_file_differ_and_a_restarted_one_keeps_its_id(short_clip):
    with closing(VideoFile(short_clip)) as source, ExitStack() as others:

        def outlets():
            return closing(Outlets(source, None, "model", "lab"))

        usual = source_id_of(source.identity)
        with outlets() as first:
            assert (first.source_id, others.enter_context(outlets()).source_id) == (usual, f"{usual}-2")
        with outlets() as restarted:
            assert restarted.source_id == usual
