import numpy as np
import pytest

from rtgaze.analysis.areas import AreaTable
from rtgaze.analysis.trials import Trial
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen

SCREEN = Screen(1920, 1080, 48, 27, 57.29578)  # 40 px to the centimetre, and to PsychoPy's degree


@pytest.fixture
def areas_of(tmp_path):
    def read(text, trials=({},), screen=SCREEN):
        (tmp_path / "areas.csv").write_text(text, encoding="utf-8")
        numbered = [Trial(str(number), 0, 1, variables) for number, variables in enumerate(trials, 1)]
        return AreaTable(tmp_path / "areas.csv").for_trials(numbered, screen)

    return read


@pytest.mark.parametrize(
    "row",
    [
        "480,270,216,108,",
        "-480,270,216,108,pix",
        "-0.4444444,0.25,0.2,0.1,height",
        "-0.5,0.5,0.225,0.2,NORM",
        "-12,6.75,5.4,2.7,cm",
        "-12,6.75,5.4,2.7,deg",
    ],
)
def test_each_unit_gives_the_same_rectangle(areas_of, row):
    ((area,),) = areas_of(f"area,shape,x,y,width,height,units\na,rectangle,{row}")
    assert area.box == pytest.approx((480, 270, 216, 108), abs=0.01)


def test_shapes_hold_what_they_should(areas_of):
    ((square, circle, triangle),) = areas_of(
        "area,shape,x,y,width,height,radius,vertices,units\n"
        "square,rect,0,0,200,200,,,pix\ncircle,circle,0,0,,,100,,pix\n"
        "triangle,polygon,0,0,,,,-100 -100; 100 -100; 0 100,pix"
    )
    points = SCREEN.centre_px + np.array([(0, 0), (90, 90), (90, -90), (0, -101), (np.nan, 0)])
    assert square.contains(points).tolist() == [True, True, True, False, False]
    assert circle.contains(points).tolist() == [True, False, False, False, False]
    assert triangle.contains(points).tolist() == [True, True, False, False, False]  # it points up
    assert [area.narrowest_deg(SCREEN) for area in (square, circle, triangle)] == pytest.approx([5, 5, 4.47], abs=0.02)


def test_rows_are_picked_by_trial_or_by_any_variable(areas_of):
    first, second = areas_of(
        "area,shape,x,y,radius,role,trial,layout\n"
        "cross,circle,960,540,50,,,\nface,circle,100,540,50,Target,01,\nface,circle,900,540,50,target,,B",
        [{"layout": "a"}, {"layout": "b"}],
    )
    assert [(area.name, area.role, area.box.x) for area in first] == [("cross", "other", 960), ("face", "target", 100)]
    assert second[1].box.x == 900


def test_markers_give_the_roles(areas_of):
    trials = areas_of(
        "area,shape,x,y,radius\nLeft,circle,100,540,50\nright,circle,900,540,50",
        [{"target": "left"}, {"target": "right", "competitor": "left"}, {}],
    )
    assert [[a.role for a in own] for own in trials] == [
        ["target", "other"],
        ["competitor", "target"],
        ["Left", "right"],
    ]


def test_a_spreadsheets_file_gives_the_same_areas(areas_of):
    clean = areas_of(
        "area,shape,x,y,radius,vertices,units\na,circle,0.25,0,0.1,,height\nb,polygon,0,0,,0 0;0.5 0;0 0.5,height"
    )
    saved = "\ufeffMy areas\n\nArea;Shape;X;Y;Radius;Vertices;Units\na;Circle;0,25;0;0,1;;height\n;;;;;;\n"
    assert areas_of(saved + 'b;polygon;0;0;;"0 0;0,5 0;0 0,5";height\n') == clean


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "no areas"),
        ("a,star,9,9,50,,", "line 2: the shape 'star'"),
        ("a,circle,0.4,0.2,0.1,,", "line 2: .*cannot be seen.*`units`"),
        ("a,circle,400,200,100,,height", "cannot be seen"),
        ("a,circle,9,9,,,", "no size"),
        ("a,circle,9,9,50,,inch", "unit 'inch'"),
        ("a,polygon,9,9,,0 0; 10 10; 20 20,", "three or more corners"),
        ("a,polygon,9,9,,,", "three or more corners"),
        ("a,circle,99,99,50,,\nA,circle,500,99,50,,", "line 3: trial 1 already has an area"),
        ("a,circle,1,1,2,,deg", "no screen geometry"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line(areas_of, rows, message):
    with pytest.raises(RtgazeError, match=message):
        areas_of(f"area,shape,x,y,radius,vertices,units\n{rows}", screen=Screen(1920, 1080))
