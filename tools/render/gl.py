"""One headless OpenGL context for the process, with its shaders, textures and frame buffers."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import moderngl
import numpy as np

SHADERS = Path(__file__).parent / "shaders"
_LOCK = threading.Lock()


@cache
def context() -> moderngl.Context:
    settings: dict[str, Any] = {"backend": "egl"}
    created = moderngl.create_context(standalone=True, require=330, **settings)
    created.gc_mode = "context_gc"
    return created


@contextmanager
def current() -> Iterator[moderngl.Context]:
    """Lend the context to this thread. Every other function here needs it."""
    with _LOCK, context() as lent:
        lent.gc()
        yield lent


@cache
def program(vertex: str, fragment: str) -> moderngl.Program:
    header = "#version 330\n" + (SHADERS / "common.glsl").read_text()
    return context().program(
        vertex_shader=header + (SHADERS / f"{vertex}.vert").read_text(),
        fragment_shader=header + (SHADERS / f"{fragment}.frag").read_text(),
    )


def set_uniforms(target: moderngl.Program, values: Mapping[str, Any]) -> None:
    """Values that this program does not use are left out. Matrices go column by column."""
    for name, value in values.items():
        uniform = target.get(name, None)
        if isinstance(uniform, moderngl.Uniform):
            uniform.write(np.asarray(value, np.float32).tobytes())


def texture(image: np.ndarray) -> moderngl.Texture:
    height, width = image.shape[:2]
    created = context().texture((width, height), image.size // (width * height), image.tobytes())
    created.repeat_x = created.repeat_y = False
    return created


@lru_cache(maxsize=256)
def framebuffer(width_px: int, height_px: int) -> moderngl.Framebuffer:
    return context().simple_framebuffer((width_px, height_px))


def buffer(values: np.ndarray, dtype: str = "f4") -> moderngl.Buffer:
    return context().buffer(np.asarray(values, dtype).tobytes())


def triangles(quads: np.ndarray) -> moderngl.Buffer:
    return buffer(quads[:, [0, 1, 2, 0, 2, 3]], "i4")
