"""Turn sharp eye patches into training crops, as bad as real webcams, glasses and hands make them."""

from dataclasses import replace

import cv2
import numpy as np

from rtgaze.vision.eye_network import CORNER_PX, INPUT_PX
from tools.render.webcam import Webcam, capture, lab_webcam
from tools.train.sittings import LANDMARKS, PATCH_CORNER_PX, PATCH_PX, RELIT, STILL

CROP = np.dtype(
    [
        ("image", np.uint8, (INPUT_PX[1], INPUT_PX[0], 3)),
        ("head", np.float32, 6),
        ("angles_deg", np.float32, 2),
        ("closure", np.float32),
        ("landmarks_px", np.float32, (len(LANDMARKS), 2)),
        ("covered", bool),
    ]
)
HARSH_SHARE = 0.62
# The faults are drawn on a canvas that shows what the crop will, in finer pixels.
SUPERSAMPLING = 1.5
CANVAS_PX = (int(SUPERSAMPLING * INPUT_PX[0]), int(SUPERSAMPLING * INPUT_PX[1]))
CANVAS_MIDDLE_PX = (np.array(CANVAS_PX) - 1) / 2
GLARE_COLOURS = np.array(
    [[1, 1, 1], [1, 0.85, 0.7], [1, 0.45, 0.15], [1, 0.2, 0.1], [1, 0.2, 0.35], [0.45, 1, 0.35]]
)  # BGR


def degrade(patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return records of type CROP for one eye's sitting, which is given as records of type PATCH.

    The camera, the hair, the lashes and most of the mesh's error stay the same throughout, as they do between a
    calibration and its use. Drawing them afresh would teach the network to ignore what a calibration can learn.
    """
    glasses = patches["glasses"][0]
    harsh = rng.random() < HARSH_SHARE  # fine detail is learnt only from crops that show it
    lashes, hair, glare, camera, *lights = rng.integers(1 << 60, size=6).tolist()
    lined, fringed, glaring = rng.random(3) < (0.5, 0.2 * harsh, 0.7 * harsh * glasses)
    shrink = rng.uniform(0.35, 0.65) if harsh and rng.random() < 0.35 else rng.uniform(0.55, 1)
    # The mesh's corners wander more on real faces than on renders.
    wander = 2.6 if harsh and rng.random() < (0.55 if glasses else 0.2) else 1.0
    errors = _mesh_errors(patches, wander, rng)

    crops = np.zeros(len(patches), CROP)
    for frame, (patch, crop) in enumerate(zip(patches, crops, strict=True)):
        image = _cut(patch, crop, errors[frame])
        landmarks_px = SUPERSAMPLING * crop["landmarks_px"]
        if lined or rng.random() < 0.7 * patch["closure"]:
            _darken_lash_line(image, landmarks_px, float(patch["closure"]), np.random.default_rng(lashes))
        if fringed:
            _add_hair(image, np.random.default_rng(hair))
        if glaring:
            # A reflection slides across the lens as the head turns.
            _add_glare(image, rng.normal(0, 1.5 if frame < STILL else 12, 2), np.random.default_rng(glare))
        crop["covered"] = harsh and rng.random() < 0.035 and _add_hand(image, landmarks_px[0], rng)
        crop["closure"] = 0 if crop["covered"] else patch["closure"]
        image = _expose(image, harsh, np.random.default_rng(lights[frame >= RELIT]))
        if harsh and rng.random() < 0.06:
            image = cv2.blur(image, (int(rng.choice([1, 3, 5, 9])), int(rng.choice([1, 3, 5]))))
        size_px = np.rint(min(shrink * rng.uniform(0.96, 1.04), 1) * np.array(CANVAS_PX)).astype(int)
        small = _photograph(image, size_px, harsh, np.random.default_rng(camera), rng)
        crop["image"] = cv2.resize(small, INPUT_PX, interpolation=cv2.INTER_AREA if shrink > 0.9 else cv2.INTER_CUBIC)
    return crops


def _mesh_errors(patches: np.ndarray, wander: float, rng: np.random.Generator) -> np.ndarray:
    """(frames, 6): a shift in the patch's pixels (2), a log zoom, a roll, and an error in the head's turn (2)."""
    sizes = np.array([1.2 * wander, 1.5 * wander, 0.04 * wander, 0.03 * wander, *[0.05 + 0.12 * (wander - 1)] * 2])
    by_frame = np.where(np.arange(len(patches)) < STILL, 0.35, 0.7)[:, None]
    errors = sizes * (0.85 * rng.normal(size=6) + by_frame * rng.normal(size=(len(patches), 6)))
    # On real faces the mesh's corners follow the iris, and they lie outside the visible ones.
    iris_px = patches["landmarks_px"][:, 0] - patches["landmarks_px"][:, 1]
    errors[:, :2] += rng.uniform((-0.05, -0.1), (0.1, 0.25)) * (iris_px - iris_px.mean(axis=0))
    errors[:, 2] += rng.uniform(-0.1, 0.04)
    # A real shut eye's lashes reach well past the corners.
    errors[:, 2] += rng.uniform(0, 0.25, len(patches)) * patches["closure"]
    return errors


def _cut(patch: np.void, crop: np.void, error: np.ndarray) -> np.ndarray:
    """Return the canvas that a mesh with this `error` would cut from the patch, and fill in the `crop`'s truth."""
    shift_px, zoom, cos, sin = error[:2], np.exp(error[2]), np.cos(error[3]), np.sin(error[3])
    turn, scale = np.array([[cos, -sin], [sin, cos]]), PATCH_CORNER_PX / (CORNER_PX * zoom)
    head = zoom * np.column_stack([patch["head"][:, :2] @ turn, patch["head"][:, 2] + error[4:]])
    x, y = patch["gaze"][:2] @ turn
    crop["head"], crop["angles_deg"] = head.ravel(), np.degrees([np.arctan2(x, -patch["gaze"][2]), np.arcsin(y)])
    crop["landmarks_px"] = (patch["landmarks_px"] - shift_px) @ turn / scale

    linear = turn * scale / SUPERSAMPLING
    to_patch = np.column_stack([linear, (np.array(PATCH_PX) - 1) / 2 + shift_px - linear @ CANVAS_MIDDLE_PX])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    canvas = cv2.warpAffine(patch["image"], to_patch, CANVAS_PX, flags=flags, borderMode=cv2.BORDER_REFLECT)
    return canvas.astype(np.float32)


def _smooth_field(rng: np.random.Generator, cells: tuple[int, int]) -> np.ndarray:
    """Grey normal noise, the shape of the canvas, that varies over about this many rows and columns."""
    coarse = rng.standard_normal(cells, dtype=np.float32)
    return cv2.cvtColor(cv2.resize(coarse, CANVAS_PX, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2BGR)


def _softened(mask: np.ndarray, blur_px: float) -> np.ndarray:
    return cv2.cvtColor(cv2.GaussianBlur(mask, (7, 7), blur_px), cv2.COLOR_GRAY2BGR)


def _darken_lash_line(image: np.ndarray, landmarks_px: np.ndarray, closure: float, rng: np.random.Generator) -> None:
    """Real lashes and their shadow make a soft band from corner to corner, which is widest on a shut eye."""
    inner, outer, upper = (
        landmarks_px[LANDMARKS.index(name)] for name in ("inner corner", "outer corner", "upper lid")
    )
    along = np.linspace(rng.uniform(-0.05, 0.15), rng.uniform(0.95, 1.2), 12)[:, None]
    bulge_px = upper[1] - (inner[1] + outer[1]) / 2 + rng.uniform(-1.5, 0) + closure * rng.uniform(0, 2.5)
    line_px = CANVAS_MIDDLE_PX + inner + along * (outer - inner) + (4 * along * (1 - along)).clip(0) * (0, bulge_px)
    mask = np.zeros(image.shape[:2], np.uint8)
    width_px = round(rng.uniform(1, 3.5 + 3 * closure))
    cv2.polylines(mask, [np.rint(16 * line_px).astype(np.int32)], False, 255, width_px, cv2.LINE_AA, shift=4)
    band = _softened(mask / np.float32(255), rng.uniform(0.8, 1.6 + closure))
    image *= 1 - (rng.uniform(0.2, 0.65) * band * (1 + 0.25 * _smooth_field(rng, (3, 9)))).clip(0, 0.9)


def _add_hair(image: np.ndarray, rng: np.random.Generator) -> None:
    """A fringe, or strands of it."""
    mask = np.zeros(image.shape[:2], np.float32)
    slant_px, reach_px = rng.normal(0, 8), rng.uniform(5, 30)
    for x, share, stray in rng.random((rng.integers(2, 25), 3)).tolist():
        root_px = int(x * CANVAS_PX[0])
        tip_px = (int(root_px + slant_px + 8 * stray), int(reach_px * (0.4 + 0.8 * share)))
        cv2.line(mask, (root_px, -5), tip_px, 0.5 + 0.5 * stray, 1 + int(4 * (1 - share) ** 2))
    image *= 1 - rng.uniform(0.5, 0.9) * _softened(mask, rng.uniform(0.6, 2))


def _add_glare(image: np.ndarray, shift_px: np.ndarray, rng: np.random.Generator) -> None:
    """A screen or window mirrored in the lens, and sparkles from its edge and the nose pads."""
    if rng.random() < 0.65:
        mask = np.zeros(image.shape[:2], np.float32)
        for _ in range(rng.integers(1, 3)):
            half_px = rng.uniform(5, 28) * np.array([1, rng.uniform(0.5, 1)])
            corners_px = half_px * rng.normal([[-1, -1], [1, -1], [1, 1], [-1, 1]], 0.15)
            corners_px += CANVAS_MIDDLE_PX + shift_px + rng.normal((0, 6), (14, 11))
            cv2.fillConvexPoly(mask, corners_px.astype(np.int32), rng.uniform(0.5, 1))
        glare = _softened(mask, rng.uniform(0.6, 2.5)) * (1 + rng.uniform(0.05, 0.35) * _smooth_field(rng, (7, 10)))
        colour = GLARE_COLOURS[rng.integers(len(GLARE_COLOURS))] + rng.normal(0, 0.06, 3)
        # Light adds up before gamma.
        added = cv2.transform(glare, np.diag(rng.uniform(50, 240) * colour.clip(0)) ** 2)
        image *= 1 - rng.uniform(0, 0.3) * glare
        np.sqrt(image * image + added.clip(0), out=image)
    if rng.random() < 0.4:
        mask = np.zeros(image.shape[:2], np.float32)
        for x, y, dx, dy, level in rng.random((rng.integers(1, 7), 5)).tolist():
            start_px = (int(x * CANVAS_PX[0]), int(y * CANVAS_PX[1]))
            end_px = (int(start_px[0] + 9 * dx - 4), int(start_px[1] + 9 * dy - 4))
            cv2.line(mask, start_px, end_px, 190 * level - 60, 1 + int(2.5 * dx))
        image += _softened(mask, 0.9)


def _add_hand(image: np.ndarray, iris_px: np.ndarray, rng: np.random.Generator) -> bool:
    """Fingers, hair or anything else in front of the face. Says whether it hides the iris."""
    angle_rad = rng.uniform(0, 2 * np.pi)
    rows, columns = np.indices(image.shape[:2], dtype=np.float32)
    x_px, y_px = CANVAS_MIDDLE_PX + iris_px
    across_px = ((columns - x_px) * np.cos(angle_rad) + (rows - y_px) * np.sin(angle_rad))[..., None]
    edge_px = rng.uniform(-25, 70)
    cover = ((edge_px - across_px + 2 * _smooth_field(rng, (3, 4))) / 2).clip(0, 1)
    skin = image[-10:].mean(axis=(0, 1))
    colour = skin * rng.uniform(0.7, 1.3) if rng.random() < 0.6 else rng.uniform(10, 230) * rng.uniform(0.7, 1, 3)
    creases = np.abs(np.sin(across_px / rng.uniform(5, 9) + rng.uniform(0, 3))) ** rng.uniform(0, 0.4)
    shading = (0.3 + 0.7 * creases) * (1 + rng.uniform(0, 0.15) * _smooth_field(rng, (4, 5)))
    image += cover * (colour * shading - image)
    return bool(edge_px > 8)


def _expose(image: np.ndarray, harsh: bool, rng: np.random.Generator) -> np.ndarray:
    """Uneven light, blotchy skin, the tone curve, white balance and haze."""
    image *= 1 + rng.uniform(0, 0.12) * _smooth_field(rng, (2, 3)) + rng.uniform(0, 0.05) * _smooth_field(rng, (9, 9))
    stark = harsh and rng.random() < 0.2  # crushed shadows and burnt highlights
    curve = (np.arange(256) / 255) ** float(np.exp(rng.normal(0.45 * stark, 0.25)))
    toned = cv2.LUT(cv2.convertScaleAbs(np.maximum(image, 0)), curve.astype(np.float32))
    saturation = rng.uniform(0.3, 1.3) if rng.random() < 0.88 else 0
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(rng.normal(0, 0.06, (3, 1)))
    level = rng.uniform(45, 185)
    haze = rng.uniform(0, 0.75 if harsh and not stark else 0.25) * rng.random() ** 0.5
    mean = np.array(cv2.mean(toned)[:3]) + 1e-3
    tint = 1 + rng.uniform(0, 1) * (mixing @ mean / mean.mean() - 1)
    exposed = cv2.transform(toned, np.column_stack([(1 - haze) * level / mean.mean() * mixing, haze * level * tint]))
    return cv2.convertScaleAbs(exposed)


def _photograph(
    image: np.ndarray, size_px: np.ndarray, harsh: bool, rng: np.random.Generator, noise: np.random.Generator
) -> np.ndarray:
    """`rng` chooses the camera, and `noise` is this frame's own."""
    if not harsh:
        webcam = lab_webcam(rng)
        webcam = replace(webcam, blur_px=webcam.blur_px * rng.uniform(0.5, 1))  # the canvas is already a little soft
        return capture(cv2.resize(image, size_px.tolist(), interpolation=cv2.INTER_AREA), webcam, noise)
    if rng.random() < 0.15:
        image = cv2.medianBlur(image, 3)  # as noise reduction does
    if rng.random() < 0.6:
        # Cameras smear colour far more than brightness, so that the white of an eye takes the skin's hue.
        colours = cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb)
        smeared = cv2.blur(colours, (2 * int(rng.integers(1, 6)) + 1,) * 2)
        smeared[..., 0] = colours[..., 0]
        image = cv2.cvtColor(smeared, cv2.COLOR_YCrCb2BGR)
    small = cv2.resize(image, size_px.tolist(), interpolation=cv2.INTER_AREA)
    webcam = Webcam(
        blur_px=rng.uniform(0.3, 0.75) if rng.random() < 0.9 else rng.uniform(0.9, 2.2),
        noise=float(np.exp(rng.uniform(-0.7, 1.6))),
        sharpening=rng.uniform(0, 1.5) * rng.random(),
        jpeg_quality=int(rng.integers(55, 98)),
    )
    return capture(small, webcam, noise)
