"""What a compiled MuJoCo model has that argusjax does not simulate, and its refusal by name."""

import difflib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from argusjax._io.mjcf_fields import field_names, unknown_settings
from argusjax._io.mjcf_geoms import colliding_geoms
from argusjax._io.mujoco_model import Names, contacts_enabled, import_mujoco, kind_of

# `ignore=` takes these, and the name of any field or flag of the installed MuJoCo.
FEATURES = (
    *("actuator", "adhesion", "ball", "capstan", "equality", "flex", "geom", "key_plastic"),
    *("override", "plugin", "sensor", "sleep", "springyield", "surfacevel", "tendon"),
    "tendon_armature",
)
_NAMES_SHOWN = 4


class Omissions:
    """Collects what is left out. Each feature is known by the word that `ignore=` takes."""

    def __init__(self, ignore: Iterable[str]) -> None:
        if isinstance(ignore, str) or not isinstance(ignore, Iterable):
            example = [ignore] if isinstance(ignore, str) else ["flex"]
            raise TypeError(f"ignore is {ignore!r}; give a list of names, such as {example}")
        self._ignored = list(ignore)
        for word in self._ignored:
            if word not in FEATURES and word not in field_names():
                nearest = difflib.get_close_matches(str(word), FEATURES, n=3, cutoff=0)
                raise ValueError(
                    f"ignore has {word!r}, which is no feature of MJCF; the nearest are {nearest}"
                )
        self._found: dict[tuple[str, str, str], list[str]] = defaultdict(list)

    def add(
        self, feature: str, phrase: str, names: Iterable[str] | None = None, remark: str = ""
    ) -> None:
        """Note a feature of the whole model, or one of the named parts if there are any."""
        listed = None if names is None else [str(name) for name in names]
        if feature not in self._ignored and listed != []:
            self._found[feature, phrase, remark] += listed or []

    def check(self, source: str) -> list[str]:
        """Refuse whatever would change the motion, and return a remark on the sensors left out."""
        features = sorted({feature for feature, _, _ in self._found} - {"sensor"})
        phrases = [
            _listed(*key[1:], names)
            for key, names in self._found.items()
            if (key[0] in features) == bool(features)
        ]
        if features:
            raise ValueError(
                f"{source} has what is not simulated: {'; '.join(phrases)}. To load the rest, "
                f"give ignore={features}, or on the command line --ignore {','.join(features)}"
            )
        return [f"not simulated: {phrase}" for phrase in phrases]


def _listed(phrase: str, remark: str, names: list[str]) -> str:
    quoted = list(map(repr, dict.fromkeys(names)))
    more = f" and {len(quoted) - _NAMES_SHOWN} more" if len(quoted) > _NAMES_SHOWN else ""
    listed = f"{phrase} {', '.join(quoted[:_NAMES_SHOWN])}{more}".rstrip()
    return f"{listed}, {remark}" if remark else listed


def note_unsupported(
    model: Any, data: Any, names: Names, shapes: list[int], omitted: Omissions
) -> None:
    """Note what no reader takes up. `shapes` has the geoms that were kept."""
    if contacts_enabled(model):
        _of_contacts(model, names, shapes, omitted)
    mujoco = import_mujoco()
    flexes = (mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, k) for k in range(model.nflex))
    omitted.add("flex", "flex", (name or f"flex{k}" for k, name in enumerate(flexes)))
    # The plugins of sensors and of shapes give no force, and their users are noted elsewhere.
    harmless = {*model.sensor_plugin, *model.geom_plugin, *model.actuator_plugin}
    if count := len(set(range(model.nplugin)) - harmless | set(model.body_plugin) - {-1}):
        omitted.add("plugin", f"plugins that exert forces ({count})")
    lightened = (names.joints[joint] for joint in model.dof_jntid[model.dof_armature < 0])
    omitted.add("dof_armature", "the negative armature of joint", lightened)
    asleep = [kind_of("SleepPolicy", policy) == "init" for policy in model.tree_sleep_policy]
    sleepers = (names.bodies[body] for body in np.compress(asleep, model.tree_bodyadr))
    omitted.add("sleep", "the initial sleep of body", sleepers)
    deformed = ~np.isclose(model.key_plastic, data.plastic).all(axis=1)
    omitted.add("key_plastic", "the plastic state of key", np.compress(deformed, names.keyframes))
    for field in unknown_settings(model):
        omitted.add(field, f"MuJoCo's setting {field!r}, which this release does not know")


def _of_contacts(model: Any, names: Names, shapes: list[int], omitted: Omissions) -> None:
    colliding, kept = colliding_geoms(model), np.isin(np.arange(model.ngeom), shapes)
    for geom in np.flatnonzero(colliding & ~kept):
        kind = kind_of("Geom", model.geom_type[geom])
        moving = "moving " if kind in ("plane", "hfield") else ""
        omitted.add("geom", f"collisions of {moving}{kind} geom", [names.geoms[geom]])
    for feature, phrase in (("adhesion", "adhesion"), ("surfacevel", "surface velocity")):
        values = getattr(model, f"geom_{feature}")
        geoms = (
            names.geoms[geom] for geom in np.nonzero(values)[0] if colliding[geom] & kept[geom]
        )
        omitted.add(feature, f"the {phrase} of geom", geoms)
    for pair in np.flatnonzero(model.pair_adhesion):
        ends = (names.geoms[end[pair]] for end in (model.pair_geom1, model.pair_geom2))
        omitted.add("adhesion", "the adhesion of pair", [model.pair(pair).name or "-".join(ends)])
    if model.opt.enableflags & int(import_mujoco().mjtEnableBit.mjENBL_OVERRIDE):
        omitted.add("override", "the override of contact parameters")
