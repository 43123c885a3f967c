"""One person as OpenGL buffers: posed once for a frame, then drawn through any number of windows."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import cv2
import moderngl
import numpy as np

from tools.render import assets, gl, lids, surface
from tools.render.geometry import turn_towards
from tools.render.head_shape import target
from tools.render.person import Person, Spectacles
from tools.render.topology import UPPER, bust

CHEEK_TEXELS = np.s_[900:960, 1770:1810]
EXPRESSIONS = (
    ("eyebrows-left-up", "eyebrows-right-up"),
    ("eyebrows-left-down", "eyebrows-right-down"),
    ("mouth-corner-puller",),
    ("mouth-open",),
)
NEAR_EYES_CM = np.array([9.0, 4.5])


class Figure:
    """Every method needs `gl.current()`."""

    def __init__(self, person: Person) -> None:
        self.person = person
        self._brows = assets.brows(person.brow_style)
        self._horizons = surface.horizons(person)
        self._lash_density = person.eyes.lash_density
        self._eye_uniforms: list[dict[str, Any]] = []

        context, (vertices, uvs, quads) = gl.context(), _split_at_seams()
        self._moving = context.buffer(reserve=len(vertices) * 6 * 4)
        fixed = gl.buffer(np.hstack([uvs, surface.paint(person)[vertices], self._horizons[vertices]]))
        layout = [
            (self._moving, "3f 3f", "position_cm", "normal"),
            (fixed, "2f 4f 1f 4f", "uv", "paint", "mean_horizon", "horizon_waves"),
        ]
        middles_cm, skin = person.points_cm[bust().quads].mean(axis=1), ~bust().in_socket
        near_eyes = (np.abs(middles_cm[:, :2]) < NEAR_EYES_CM).all(axis=1) & (middles_cm[:, 2] < 9)
        # Nearest first, so that hidden skin is never shaded.
        order = np.argsort(middles_cm[:, 2])
        self._skin, self._skin_near_eyes = (
            context.vertex_array(gl.program("skin", "skin"), layout, gl.triangles(quads[order[chosen[order]]]))
            for chosen in (skin, skin & near_eyes)
        )
        self._sockets = [
            context.vertex_array(
                gl.program("plain", "eye"),
                [(self._moving, "3f 12x", "position_cm")],
                gl.triangles(quads[~skin & (side * middles_cm[:, 0] > 0)]),
            )
            for side in (-1, 1)
        ]
        brows = self._brows.mesh
        self._brow_points, self._brow_sheet = _sheet("hair", brows.uvs[brows.uv_quads])
        self._lash_points, self._lash_sheet = _sheet("hair", _cells(_lash_uvs()))
        if person.spectacles:
            quads_cm, uvs = _spectacle_quads(person.spectacles)
            points, self._glasses_sheet = _sheet("glasses", uvs)
            points.write(quads_cm.astype("f4").tobytes())

    def pose(self, axes: np.ndarray, closure: np.ndarray, squint: float, expression: np.ndarray) -> None:
        """`axes` (2, 3) are in the head frame; `expression` weighs EXPRESSIONS."""
        person = self.person
        points_cm = person.points_cm.copy()
        for weight, names in zip(expression.tolist(), EXPRESSIONS, strict=True):
            for name in names if weight else ():
                points_cm += weight * target(f"expression/units/caucasian/{name}")
        for eye in range(2):
            lids.move_lids(points_cm, person, eye, axes[eye], closure[eye], squint)
        moving = np.hstack([points_cm, bust().normals(points_cm)]).take(_split_at_seams()[0], axis=0)
        self._moving.write(moving.astype("f4").tobytes())

        base_cm = np.zeros_like(assets.base_mesh().points_cm)
        base_cm[bust().base_vertices] = points_cm
        brows_cm = self._brows.follow(base_cm) - (0, person.brow_lift_cm, 0.08 + 0.5 * person.brow_lift_cm)
        self._brow_points.write(brows_cm[self._brows.mesh.quads].astype("f4").tobytes())
        lashes_cm = np.concatenate([lids.lashes(points_cm, person, eye, closure[eye]) for eye in range(2)])
        self._lash_points.write(_cells(lashes_cm).astype("f4").tobytes())
        # Shut lids lay both rows of lashes, and their shadow, in one dark band.
        self._lash_density = person.eyes.lash_density * (1 + 0.6 * closure.mean())
        self._eye_uniforms = [
            {
                "centre_cm": person.eyeball_cm(eye, axes[eye]),
                "eye_to_head": turn_towards(axes[eye]).T,
                "lid_curves": lids.lid_curves(points_cm, eye, person.eyeball_cm(eye, axes[eye])),
                "horizon": self._horizons[bust().rings[eye, 0]].mean(axis=0),
            }
            for eye in range(2)
        ]

    def draw(self, scene: Mapping[str, Any], only_near_eyes: bool) -> None:
        """Draw into the frame buffer in use. `scene` holds the uniforms of common.glsl."""
        context, person, eyes = gl.context(), self.person, self.person.eyes
        context.enable_only(moderngl.DEPTH_TEST | moderngl.CULL_FACE)
        context.front_face = "cw"  # rows are drawn top first, which mirrors OpenGL's image
        skin, cheek_colour = _skin_texture(person.skin_texture)
        skin.use()
        _grain_texture().use(1)
        gl.program("skin", "skin")["grain"] = 1
        lens = person.spectacles
        scene = {**scene, "lens_magnification": lens.magnification if lens else 1}
        if lens:
            scene |= {"lens_cm": lens.centre_cm, "lens_half_size_cm": lens.half_size_cm}
        _render(
            self._skin_near_eyes if only_near_eyes else self._skin,
            scene,
            recolour=person.skin_colour / cheek_colour,
            gloss=person.skin_gloss,
            grain_contrast=person.tissue.grain,
            grain_scale=person.tissue.grain_scale,
            socket_tint=person.socket_tint,
            left_eye_cm=person.eye_centres_cm[1],
        )
        context.enable_only(moderngl.DEPTH_TEST)
        for socket, uniforms in zip(self._sockets, self._eye_uniforms, strict=True):
            _render(
                socket,
                scene,
                **uniforms,
                radii_cm=(eyes.radius_cm, eyes.iris_radius_cm, eyes.pupil_radius_cm),
                iris_colour=eyes.iris_colour,
                sclera_colour=eyes.sclera_colour,
                lid_shadow=0.35 + 0.32 * eyes.lash_density,
            )

        context.enable(moderngl.BLEND)
        context.blend_func = moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA
        context.fbo.depth_mask = False
        _brow_texture(person.brow_style, person.tissue.brow_spread).use()
        _render(self._brow_sheet, scene, hair_colour=0.7 * person.hair_colour, density=person.brow_density)
        _lash_texture().use()
        _render(self._lash_sheet, scene, hair_colour=0.3 * person.hair_colour, density=self._lash_density)
        if person.spectacles:
            _render(self._glasses_sheet, scene, **vars(person.spectacles), lens_magnification=1)
        context.fbo.depth_mask = True


def _render(mesh: moderngl.VertexArray, scene: Mapping[str, Any], **uniforms: Any) -> None:
    gl.set_uniforms(mesh.program, {**scene, **uniforms})
    mesh.render()


@cache
def _split_at_seams() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """OpenGL allows a vertex one uv. Returns each split vertex's source and uv, and the quads."""
    corners = np.column_stack([bust().quads.ravel(), bust().uvs.reshape(-1, 2)])
    unique, inverse = np.unique(corners, axis=0, return_inverse=True)
    return unique[:, 0].astype(int), unique[:, 1:], inverse.reshape(-1, 4)


def _sheet(fragment: str, uvs: np.ndarray) -> tuple[moderngl.Buffer, moderngl.VertexArray]:
    """Separate quads with these (quads, 4, 2) uvs, and the buffer that takes their corners."""
    points = gl.context().buffer(reserve=len(uvs) * 4 * 3 * 4)
    layout = [(points, "3f", "position_cm"), (gl.buffer(uvs), "2f", "uv")]
    indices = gl.triangles(np.arange(len(uvs) * 4).reshape(-1, 4))
    return points, gl.context().vertex_array(gl.program("plain", fragment), layout, indices)


def _cells(grids: np.ndarray) -> np.ndarray:
    """(sheets, rows, columns, n) values as (quads, 4, n)."""
    corners = [grids[:, :-1, :-1], grids[:, :-1, 1:], grids[:, 1:, 1:], grids[:, 1:, :-1]]
    return np.stack(corners, axis=3).reshape(-1, 4, grids.shape[-1])


def _lash_uvs() -> np.ndarray:
    """The lower lashes start halfway up the texture, where it is thinner."""
    along = np.linspace(0, 1, len(UPPER))
    return np.array([np.dstack(np.meshgrid(along, np.linspace(root, 1, 3))) for root in (0, 0.5, 0, 0.5)])


def _spectacle_quads(spectacles: Spectacles) -> tuple[np.ndarray, np.ndarray]:
    (x, y, z), (half_width, half_height), rim = (
        spectacles.centre_cm,
        spectacles.half_size_cm,
        spectacles.rim_cm,
    )
    edge, top, bottom = x + half_width + rim + 0.3, y - half_height - 0.8, y + half_height + 0.8
    hinge, hinge_z = y - 0.45 * half_height, z + 0.7
    temple = [
        [edge, hinge - rim / 2, hinge_z],
        [edge + 1.3, -0.5 - rim / 2, 8],
        [edge + 1.3, -0.5 + rim / 2, 8],
        [edge, hinge + rim / 2, hinge_z],
    ]
    front = [[0, top, z], [edge, top, hinge_z], [edge, bottom, hinge_z], [0, bottom, z]]
    quads_cm = np.array([np.multiply(quad, (side, 1, 1)) for quad in (temple, front) for side in (-1, 1)])
    return quads_cm, np.repeat([1.0, 0.0], 16).reshape(4, 4, 2)


@cache
def _skin_texture(index: int) -> tuple[moderngl.Texture, np.ndarray]:
    image = assets.skin(index)
    return gl.texture(cv2.GaussianBlur(image, (0, 0), 0.7)), ((image[CHEEK_TEXELS] / 255) ** 2).mean(axis=(0, 1))


@cache
def _brow_texture(style: int, spread: int) -> moderngl.Texture:
    opacity = cv2.resize(assets.brows(style).opacity, (96, 96), interpolation=cv2.INTER_AREA)
    if spread:
        opacity = cv2.GaussianBlur(cv2.dilate(opacity, np.ones((2 * spread + 1, 1))), (0, 0), 0.6, sigmaY=spread / 2)
    return gl.texture(opacity)


@cache
def _grain_texture() -> moderngl.Texture:
    white = np.random.default_rng(0).standard_normal((3, 256, 256))
    noise = sum(sigma * cv2.GaussianBlur(w, (0, 0), sigma) for w, sigma in zip(white, (0.8, 2, 5), strict=True))
    texture = gl.texture(np.clip(128 + 80 * noise, 0, 255).astype(np.uint8))
    texture.repeat_x = texture.repeat_y = True
    return texture


@cache
def _lash_texture() -> moderngl.Texture:
    lengths = np.random.default_rng(0).uniform(0.55, 1, 48)
    towards_tip = np.linspace(0, 1, 16)[:, None]
    return gl.texture((255 * (1 - towards_tip / lengths).clip(0) ** 0.8).astype(np.uint8))
