"""Turn a sharp eye patch into a training crop, as bad as real webcams, glasses and hands make them."""

import cv2
import numpy as np

from rtgaze.vision.eye_network import CORNER_PX, SIZE_PX
from tools.render.webcam import Webcam, capture, lab_webcam
from tools.train.sittings import LANDMARKS, PATCH_CORNER_PX, PATCH_PX

CROP = np.dtype(
    [
        ("image", np.uint8, (SIZE_PX[1], SIZE_PX[0], 3)),
        ("head", np.float32, 6),
        ("angles_deg", np.float32, 2),
        ("closure", np.float32),
        ("landmarks_px", np.float32, (len(LANDMARKS), 2)),
        ("covered", bool),
    ]
)
HARSH_SHARE = 0.7
PATCH_MIDDLE_PX = (np.array(PATCH_PX) - 1) / 2
GLARE_COLOURS = np.array(
    [[1, 1, 1], [1, 0.85, 0.7], [1, 0.45, 0.15], [1, 0.2, 0.1], [1, 0.2, 0.35], [0.45, 1, 0.35]]
)  # BGR


def degrade(patch: np.void, rng: np.random.Generator) -> tuple:
    """One record of type CROP from one of type PATCH."""
    image = patch["image"].astype(np.float32)
    if rng.random() < 0.5 + 0.35 * patch["closure"]:
        _darken_lash_line(image, patch["landmarks_px"], float(patch["closure"]), rng)
    # Fine detail is learnt only from crops that show it.
    harsh = rng.random() < HARSH_SHARE
    if harsh and rng.random() < 0.2:
        _add_hair(image, rng)
    if harsh and patch["glasses"]:
        _add_glare(image, rng)
    covered = harsh and rng.random() < 0.05 and _add_hand(image, patch["landmarks_px"][0], rng)

    shrink = rng.uniform(0.35, 0.7) if harsh and rng.random() < 0.35 else rng.uniform(0.6, 1)
    small_px = np.rint(shrink * np.array(PATCH_PX)).astype(int)
    exposed = _expose(image, 0.75 if harsh else 0.3, rng)
    if harsh:
        small = _photograph(exposed, small_px, rng)
    else:
        small = capture(cv2.resize(exposed, small_px.tolist(), interpolation=cv2.INTER_AREA), lab_webcam(rng), rng)

    # The mesh's corners wander more on real faces than on renders.
    wander = 2.6 if harsh and rng.random() < (0.55 if patch["glasses"] else 0.2) else 1.0
    # A real shut eye's lashes reach well past them.
    zoom = np.exp(rng.normal(0.02, 0.04 * wander) + rng.uniform(0, 0.2) * patch["closure"])
    roll_rad = rng.normal(0, 0.035 * wander)
    turn = np.array([[np.cos(roll_rad), -np.sin(roll_rad)], [np.sin(roll_rad), np.cos(roll_rad)]])
    to_patch, shift_px = turn * PATCH_CORNER_PX / (CORNER_PX * zoom), rng.normal((0, 0), wander)
    origin_px = shift_px - to_patch @ ((np.array(SIZE_PX) - 1) / 2)
    to_small = np.column_stack([to_patch, origin_px]) * (small_px / PATCH_PX)[:, None]
    to_small[:, 2] += (small_px - 1) / 2
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(small, to_small, SIZE_PX, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    head = zoom * np.column_stack([patch["head"][:, :2] @ turn, patch["head"][:, 2]])
    head[:, 2] += rng.normal(0, 0.12 * (wander - 1), 2)  # and so does the head's turn
    x, y = patch["gaze"][:2] @ turn
    angles_deg = np.degrees([np.arctan2(x, -patch["gaze"][2]), np.arcsin(y)])
    landmarks_px = (patch["landmarks_px"] - shift_px) @ np.linalg.inv(to_patch).T
    return crop, head.ravel(), angles_deg, 0 if covered else patch["closure"], landmarks_px, covered


def _smooth_field(rng: np.random.Generator, cells: tuple[int, int]) -> np.ndarray:
    """Grey normal noise, the shape of a patch, that varies over about this many rows and columns."""
    coarse = rng.standard_normal(cells, dtype=np.float32)
    return cv2.cvtColor(cv2.resize(coarse, PATCH_PX, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2BGR)


def _softened(mask: np.ndarray, blur_px: float) -> np.ndarray:
    return cv2.cvtColor(cv2.GaussianBlur(mask, (7, 7), blur_px), cv2.COLOR_GRAY2BGR)


def _darken_lash_line(image: np.ndarray, landmarks_px: np.ndarray, closure: float, rng: np.random.Generator) -> None:
    """Real lashes and their shadow make a soft band from corner to corner, which is widest on a shut eye."""
    inner, outer, upper = (
        landmarks_px[LANDMARKS.index(name)] for name in ("inner corner", "outer corner", "upper lid")
    )
    along = np.linspace(rng.uniform(-0.05, 0.15), rng.uniform(0.95, 1.2), 12)[:, None]
    bulge_px = upper[1] - (inner[1] + outer[1]) / 2 + rng.uniform(-1.5, 0) + closure * rng.uniform(0, 2.5)
    line_px = PATCH_MIDDLE_PX + inner + along * (outer - inner) + (4 * along * (1 - along)).clip(0) * (0, bulge_px)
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
        root_px = int(x * PATCH_PX[0])
        tip_px = (int(root_px + slant_px + 8 * stray), int(reach_px * (0.4 + 0.8 * share)))
        cv2.line(mask, (root_px, -5), tip_px, 0.5 + 0.5 * stray, 1 + int(4 * (1 - share) ** 2))
    image *= 1 - rng.uniform(0.5, 0.9) * _softened(mask, rng.uniform(0.6, 2))


def _add_glare(image: np.ndarray, rng: np.random.Generator) -> None:
    """A screen or window mirrored in the lens, and sparkles from its edge and the nose pads."""
    if rng.random() < 0.65:
        mask = np.zeros(image.shape[:2], np.float32)
        for _ in range(rng.integers(1, 3)):
            half_px = rng.uniform(5, 28) * np.array([1, rng.uniform(0.5, 1)])
            corners_px = half_px * rng.normal([[-1, -1], [1, -1], [1, 1], [-1, 1]], 0.15)
            corners_px += PATCH_MIDDLE_PX + rng.normal((0, 6), (14, 11))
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
            start_px = (int(x * PATCH_PX[0]), int(y * PATCH_PX[1]))
            end_px = (int(start_px[0] + 9 * dx - 4), int(start_px[1] + 9 * dy - 4))
            cv2.line(mask, start_px, end_px, 190 * level - 60, 1 + int(2.5 * dx))
        image += _softened(mask, 0.9)


def _add_hand(image: np.ndarray, iris_px: np.ndarray, rng: np.random.Generator) -> bool:
    """Fingers, hair or anything else in front of the face. Says whether it hides the iris."""
    angle_rad = rng.uniform(0, 2 * np.pi)
    rows, columns = np.indices(image.shape[:2], dtype=np.float32)
    x_px, y_px = PATCH_MIDDLE_PX + iris_px
    across_px = ((columns - x_px) * np.cos(angle_rad) + (rows - y_px) * np.sin(angle_rad))[..., None]
    edge_px = rng.uniform(-25, 70)
    cover = ((edge_px - across_px + 2 * _smooth_field(rng, (3, 4))) / 2).clip(0, 1)
    skin = image[-10:].mean(axis=(0, 1))
    colour = skin * rng.uniform(0.7, 1.3) if rng.random() < 0.6 else rng.uniform(10, 230) * rng.uniform(0.7, 1, 3)
    creases = np.abs(np.sin(across_px / rng.uniform(5, 9) + rng.uniform(0, 3))) ** rng.uniform(0, 0.4)
    shading = (0.3 + 0.7 * creases) * (1 + rng.uniform(0, 0.15) * _smooth_field(rng, (4, 5)))
    image += cover * (colour * shading - image)
    return bool(edge_px > 8)


def _expose(image: np.ndarray, most_haze: float, rng: np.random.Generator) -> np.ndarray:
    """Uneven light, blotchy skin, the tone curve, white balance and haze."""
    image *= 1 + rng.uniform(0, 0.12) * _smooth_field(rng, (2, 3)) + rng.uniform(0, 0.05) * _smooth_field(rng, (9, 9))
    curve = (np.arange(256) / 255) ** float(np.exp(rng.normal(0, 0.25)))
    toned = cv2.LUT(cv2.convertScaleAbs(np.maximum(image, 0)), curve.astype(np.float32))
    saturation = rng.uniform(0.3, 1.3) if rng.random() < 0.93 else 0
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(rng.normal(0, 0.06, (3, 1)))
    level = rng.uniform(55, 175)
    haze = rng.uniform(0, most_haze) * rng.random() ** 0.5
    mean = np.array(cv2.mean(toned)[:3]) + 1e-3
    tint = 1 + rng.uniform(0, 1) * (mixing @ mean / mean.mean() - 1)
    exposed = cv2.transform(toned, np.column_stack([(1 - haze) * level / mean.mean() * mixing, haze * level * tint]))
    return cv2.convertScaleAbs(exposed)


def _photograph(image: np.ndarray, size_px: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.08:
        image = cv2.blur(image, (int(rng.choice([1, 3, 5, 9])), int(rng.choice([1, 3, 5]))))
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
    return capture(small, webcam, rng)
