"""The fields of a compiled MuJoCo model that this release knows, and a search for any others.

A later MuJoCo may add a field that changes the motion. Its default is learnt from a small model
that sets nothing new: a field that is the same for all parts there is a setting, and any other
follows from the model. A model that departs from the default of an unknown setting is refused.
"""

from functools import cache
from typing import Any

import numpy as np

from argusjax._io.mujoco_model import import_mujoco

# A reader takes up each of these fields, or refuses the values that it cannot honour.
_READ = {
    "opt": "timestep gravity wind magnetic density viscosity fricmix disableactuator "
    "disableflags enableflags o_margin o_solref o_solimp o_friction",
    "body": "pos quat ipos iquat mass inertia gravcomp plugin",
    "jnt": "type limited actfrclimited actgravcomp pos axis stiffness stiffnesspoly springyield "
    "range actfrcrange margin",
    "dof": "frictionloss armature damping dampingpoly",
    "tree": "sleep_policy",
    "geom": "type contype conaffinity condim priority plugin size pos quat friction margin gap "
    "surfacevel adhesion fluid",
    "site": "type size pos quat",
    "pair": "dim geom1 geom2 margin gap adhesion friction",
    "exclude": "signature",
    "eq": "type objtype active0 solref solimp data",
    "tendon": "type tensionref limited actfrclimited range actfrcrange margin stiffness "
    "stiffnesspoly damping dampingpoly armature frictionloss lengthspring springyield length0",
    "wrap": "type prm capstan",
    "actuator": "trntype dyntype gaintype biastype ctrlspec cranklength dynprm gainprm biasprm "
    "actlimited actrange actearly history delay damping dampingpoly armature group plugin "
    "forcelimited forcerange ctrllimited ctrlrange gear acc0 lengthrange",
    "key": "qpos qvel act mpos mquat ctrl plastic",
    "": "qpos0 qpos_spring",
    "disable": "constraint equality frictionloss limit contact spring damper gravity clampctrl "
    "filterparent actuation sensor refsafe",
    "enable": "override sleep",
}
# These tune MuJoCo's own solver and the softness of what is hard here, or they follow from other
# fields, or they are only drawn.
_WITHOUT_EFFECT = {
    "opt": "impratio tolerance ls_tolerance noslip_tolerance ccd_tolerance sleep_tolerance "
    "integrator cone jacobian solver iterations ls_iterations noslip_iterations ccd_iterations "
    "sdf_initpoints sdf_iterations solmix",
    "body": "simple sameframe subtreemass invweight0 margin contype conaffinity",
    "jnt": "solref solimp",
    "dof": "solref solimp invweight0 M0 length",
    "geom": "sameframe castshadow solmix solref solimp aabb rbound",
    "site": "sameframe",
    "pair": "signature solref solreffriction solimp",
    "tendon": "width solref_lim solimp_lim solref_fri solimp_fri invweight0",
    "actuator": "length0",
    "key": "time",
    "": "mapM2M mapM2D mapD2M D_diag efmC_perm",
    "disable": "warmstart midphase eulerdamp autoreset nativeccd island multiccd",
    "enable": "energy fwdinv invdiscrete diagexact ipc speculative primalnoslip",
}
# No field of these parts moves anything, or else the parts are refused as a whole.
_OTHER_PARTS = (
    *("bvh", "oct", "cam", "light", "flex", "mesh", "skin", "hfield", "tex", "mat", "sensor"),
    *("plugin", "numeric", "text", "tuple", "name", "path", "efm"),
)
# Fields with these endings are indices, counts, colours and the user's own data.
_BOOKKEEPING = ("id", "adr", "num", "nnz", "ind", "group", "rgba", "user")

_PLAIN_MODEL = """<mujoco><worldbody>
  <body name="a"><joint name="a"/><geom name="a" size="0.1"/><site name="a" pos="0 1 0"/>
    <body name="b" pos="1 0 0"><joint name="b" type="slide"/><geom name="b" size="0.2"/></body>
  </body>
  <body name="c" pos="0 2 0"><freejoint/><geom name="c" type="box" size="1 2 3"/><site name="c"/>
  </body></worldbody>
  <contact><pair geom1="a" geom2="c"/><pair geom1="b" geom2="c"/></contact>
  <equality><joint joint1="a" joint2="b"/><weld body1="b" body2="c"/></equality>
  <tendon><fixed name="a"><joint joint="a" coef="2"/></fixed>
    <spatial><site site="a"/><site site="c"/></spatial></tendon>
  <actuator><motor joint="b"/><position tendon="a"/></actuator>
  <keyframe><key/></keyframe>
</mujoco>"""


def unknown_settings(model: Any) -> list[str]:
    """Return the fields and flags that are unknown here, and that the model sets."""
    plain, known, found = _plain_model(), _known(), []
    for name in _public(model.opt):
        if f"opt_{name}" not in known and np.any(
            getattr(model.opt, name) != getattr(plain.opt, name)
        ):
            found.append(name)
    for group, flags in _flags().items():
        changed = getattr(model.opt, f"{group}flags") ^ getattr(plain.opt, f"{group}flags")
        found += [k for k, bit in flags.items() if changed & bit and f"{group}_{k}" not in known]
    for name in _public(model):
        if name in known or name.startswith(_OTHER_PARTS) or name.endswith(_BOOKKEEPING):
            continue
        values, usual = getattr(model, name), getattr(plain, name)
        if not isinstance(values, np.ndarray) or not values.size:
            continue
        # The plain model has no row of a part that is new as a whole.
        is_setting = (
            usual.size and values.shape[1:] == usual.shape[1:] and (usual == usual[0]).all()
        )
        if not usual.size or (is_setting and (values != usual[0]).any()):
            found.append(name)
    return found


def field_names() -> set[str]:
    """Return the names of all fields and flags of the installed MuJoCo."""
    model = _plain_model()
    return {*_public(model), *_public(model.opt)}.union(*_flags().values())


@cache
def _plain_model() -> Any:
    return import_mujoco().MjModel.from_xml_string(_PLAIN_MODEL)


def _known() -> set[str]:
    groups = (*_READ.items(), *_WITHOUT_EFFECT.items())
    return {f"{part}_{name}".lstrip("_") for part, names in groups for name in names.split()}


def _public(record: Any) -> list[str]:
    names = (name for name in dir(record) if not name.startswith("_"))
    return [name for name in names if not callable(getattr(record, name))]


def _flags() -> dict[str, dict[str, int]]:
    mujoco = import_mujoco()
    return {
        group: {
            name.split("_", 1)[1].lower(): int(bit)
            for name, bit in kinds.__members__.items()
            if "_" in name
        }
        for group, kinds in (("disable", mujoco.mjtDisableBit), ("enable", mujoco.mjtEnableBit))
    }
