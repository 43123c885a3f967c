import json
import subprocess

import cv2
import numpy as np
import pytest

from rtgaze.vision.mesh import detect_faces, fit_mesh
from tools.score import peer_env

REFERENCE = """
import json, sys, cv2, mediapipe
found = []
with mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True) as mesh:
    for path in sys.argv[1:]:
        image = cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB)
        height, width = image.shape[:2]
        points = mesh.process(image).multi_face_landmarks[0].landmark
        found.append([(p.x * width, p.y * height, p.z * width) for p in points])
print(json.dumps(found))
"""


def test_landmarks_match_the_mediapipe_package(data):
    if not peer_env.PYTHON.exists():
        pytest.skip("mediapipe is missing: run `python -m tools.score.peer_env`")
    paths = [str(path) for path in sorted((data / "gaze-stills").glob("*/05.jpg"))[::3]]
    done = subprocess.run([peer_env.PYTHON, "-c", REFERENCE, *paths], capture_output=True, text=True, check=True)
    errors_px = []
    for path, expected in zip(paths, np.array(json.loads(done.stdout)), strict=True):
        image = cv2.imread(path)
        points, presence = fit_mesh(image, detect_faces(image)[0])
        assert presence > 0.9
        errors_px.append(np.linalg.norm(points - expected, axis=1).mean())
    assert max(errors_px) < 0.1


def test_no_face_is_found_in_noise_or_in_a_sliver():
    noise = np.random.default_rng(0).integers(0, 255, (480, 640, 3), np.uint8)
    assert detect_faces(noise) == []
    assert detect_faces(noise[:1]) == []
