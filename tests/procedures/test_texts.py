import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.texts import all_texts, read_texts, write_texts


def test_the_defaults_can_be_written_and_read_back_but_never_overwrite(tmp_path):
    write_texts(tmp_path / "texts.json")
    assert read_texts(tmp_path / "texts.json") == all_texts()
    with pytest.raises(RtgazeError, match="already exists"):
        write_texts(tmp_path / "texts.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_replaces_only_the_texts_that_it_names(tmp_path, encoding):
    (tmp_path / "texts.json").write_text('{"drift": "点を見てください"}', encoding=encoding)
    assert read_texts(tmp_path / "texts.json") == {**all_texts(), "drift": "点を見てください"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        (b'{\n"drift": "a",\n"wait" "b"}', "line 3: not valid JSON"),
        ('{"drift": "Größe"}'.encode("latin-1"), "not UTF-8"),
        (b'["drift"]', "does not hold names"),
        (b'{"leters": "a"}', "Did you mean 'letters'"),
        (b'{"drift": 3}', "must be a quoted text"),
        (b'{"drift": "%s"}' % (b"a" * 401), "at most 400"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, message):
    if content is not None:
        (tmp_path / "texts.json").write_bytes(content)
    with pytest.raises(RtgazeError, match=message):
        read_texts(tmp_path / "texts.json")


@pytest.mark.parametrize(
    ("background", "ink"), [((0, 0, 0), 255), ((0, 0, 255), 255), ((128, 128, 128), 0), ((255, 255, 0), 0)]
)
def test_text_contrasts_with_the_background(background, ink):
    assert Stage(Screen(800, 600), background).text("a", 0.5).colour == (ink,) * 3
