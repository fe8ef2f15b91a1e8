"""Where each view's camera stands. Y is up, +Z is the front and +X the right."""

import math
from dataclasses import dataclass

import numpy as np

from trimarf_assets.geometry.scene import Part, Scene, details, thinned
from trimarf_assets.geometry.surface import Surface

_ANGLES = {  # Degrees round from the front, and up from level.
    "front": (0, 0),
    "back": (180, 0),
    "left": (-90, 0),
    "right": (90, 0),
    "top": (0, 90),
    "bottom": (0, -90),
    "front_right": (40, 25),
    "front_left": (-40, 25),
    "back_left": (-140, 25),
    "back_right": (140, 25),
    "front_above": (10, 60),
    "back_below": (-170, -30),
    "right_below": (80, -15),
    "left_above": (-100, 45),
}
_AXIS, _OBLIQUE = list(_ANGLES)[:6], list(_ANGLES)[6:]
VIEW_SETS = {
    "front": _AXIS[:1],
    **{f"axis{count}": _AXIS[:count] for count in (2, 4, 6)},
    **{f"oblique{count}": _OBLIQUE[:count] for count in (4, 6, 8)},
    "scene": _OBLIQUE[:4],
}

_TRIAL = (15, 20)
_FIELD = math.radians(30)
_ROOM_FIELD = math.radians(80)
_FILL = 0.92
_CELLS = 8


@dataclass(frozen=True)
class Camera:
    name: str
    pose: np.ndarray
    """(4, 4), camera to world, looking along -Z."""
    yfov: float
    near: float
    far: float


def cameras(scene: Scene, view_set: str) -> list[Camera]:
    if view_set == "scene":
        return _inside(scene)
    return _around(scene, {name: _turn(*_ANGLES[name]) for name in VIEW_SETS[view_set]})


def trial_cameras(scene: Scene, turns: list[np.ndarray]) -> list[Camera]:
    """Each sees the scene nearly from the front, as it would be after one of the (3, 3) `turns`."""
    return _around(scene, {str(number): turn.T @ _turn(*_TRIAL) for number, turn in enumerate(turns)})


def looking_from(around: float, up: float, distance: float) -> np.ndarray:
    """The (4, 4) pose of a camera that looks at the origin. The angles are as in `_ANGLES`."""
    turn = _turn(around, up)
    return _pose(turn, distance * turn[:, 2])


def orbiting(around: float, up: float) -> Camera:
    """It sees the whole unit ball, from so many degrees round from the front and up from level."""
    distance = 1 / math.sin(_FIELD / 2)
    return Camera("orbiting", looking_from(around, up, distance), _FIELD, distance - 1, distance + 1)


def _around(scene: Scene, turns: dict[str, np.ndarray]) -> list[Camera]:
    outline = np.ascontiguousarray(np.concatenate([_outline(part) for part in scene.parts]).T)
    return [_framing(name, turn, outline) for name, turn in turns.items()]


def _outline(part: Part) -> np.ndarray:
    """(n, 3): few enough vertices to project for each view, and the outermost among them."""
    positions = part.positions
    if (
        part.corners == 1 and len(positions) > 5000
    ):  # A scan trails off into noise, which may leave the picture.
        positions = thinned(positions, 20_000)
        distances = np.linalg.norm(positions - np.median(positions, axis=0), axis=1)
        return positions[distances <= 1.25 * np.quantile(distances, 0.95)]
    if len(positions) < 40_000:
        return positions
    extremes = [pick(positions[:, axis]) for axis in range(3) for pick in (np.argmin, np.argmax)]
    return np.concatenate([thinned(positions, 20_000), positions[extremes]])


def _turn(around: float, up: float) -> np.ndarray:
    """(3, 3) whose columns are the camera's right, up and back."""
    around, up = math.radians(around), math.radians(up)
    back = np.array([math.sin(around) * math.cos(up), math.sin(up), math.cos(around) * math.cos(up)])
    right = np.array([math.cos(around), 0, -math.sin(around)])
    return np.column_stack([right, np.cross(back, right), back])


def _pose(turn: np.ndarray, position: np.ndarray) -> np.ndarray:
    return np.vstack([np.column_stack([turn, position]), [0, 0, 0, 1]])


def _framing(name: str, turn: np.ndarray, points: np.ndarray) -> Camera:
    """The nearest camera with that (3, 3) turn that sees all of (3, n) points."""
    seen = turn.T @ points
    slope = math.tan(_FIELD / 2) * _FILL
    # Slide the four sides of the view's pyramid in until each touches a point. They meet at the camera.
    high, low = (seen[:2] + slope * seen[2]).max(1), (seen[:2] - slope * seen[2]).min(1)
    distance = max((high - low).max() / (2 * slope), seen[2].max() + 0.1)
    position = turn @ [*(high + low) / 2, distance]
    return Camera(name, _pose(turn, position), _FIELD, (distance - seen[2].max()) / 2, distance + 1.1)


def _inside(scene: Scene) -> list[Camera]:
    """For each view, the best of some places in the room that look roughly its way."""
    furniture, surface = details(scene.parts, 600), Surface(scene.parts)
    points = surface.points(6000) if surface.size else furniture
    low, high = np.quantile(points, [0.02, 0.98], axis=0)
    random, found = np.random.default_rng(0), []
    for name in VIEW_SETS["scene"]:
        around = _ANGLES[name][0]
        side = np.sign(_turn(around, 25)[:, 2])
        places = (low + high) / 2 + random.uniform(-0.1, (0.42, 0.2, 0.42), (80, 3)) * (high - low) * side
        turns = [_turn(*angles) for angles in random.uniform((around - 25, 10), (around + 25, 30), (80, 2))]
        merits = [_merit((points - p) @ t, (furniture - p) @ t) for p, t in zip(places, turns, strict=True)]
        best = int(np.argmax(merits))
        found.append(Camera(name, _pose(turns[best], places[best]), _ROOM_FIELD, 0.005, 2.1))
    return found


def _merit(points: np.ndarray, furniture: np.ndarray) -> float:
    """How far a camera sees, and how much of the furniture. Both are (n, 3), in the camera's own frame."""
    nearest = np.full(_CELLS**2, np.inf)
    np.minimum.at(nearest, *_in_view(points))
    cells, depths = _in_view(furniture)
    seen = np.count_nonzero(depths < 1.5 * nearest[cells]) / len(furniture)
    # Close to a wall, a camera may be on either side of it.
    clearance = min(np.linalg.norm(points, axis=1).min(), 0.1)
    return float(np.sqrt(np.where(np.isinf(nearest), 0, nearest)).mean() * clearance * (seen + 0.05) ** 0.5)


def _in_view(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cell of the picture that each point in view falls in, and its depth."""
    ahead = points[points[:, 2] < 0]
    grid = np.floor((ahead[:, :2] / -ahead[:, 2:] / math.tan(_ROOM_FIELD / 2) + 1) * _CELLS / 2)
    inside = ((grid >= 0) & (grid < _CELLS)).all(1)
    return grid[inside].astype(int) @ (_CELLS, 1), -ahead[inside, 2]
