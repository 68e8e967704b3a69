"""The pairs that a file compiles to, against the contacts that MuJoCo itself finds."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax._data import geometry
from argusjax._math.indexing import NONE
from argusjax._scene.structure import topology
from tests.support import GYMNASIUM


def pairs_of(scene, gone=(), frictions=1):
    """The first frictions and the margin of each pair of shapes that no live joints tie."""
    tree = topology(scene._declared, ())
    alive = [joint.name not in gone for joint in tree.joints]
    own, pairs, found = [shape.friction for shape in scene._declared.shapes()], tree.pairs, {}
    for k, (one, other) in enumerate(zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)):
        paths = () if pairs.filter[k] == NONE else tree.collision_filters[pairs.filter[k]]
        if not any(all(alive[joint] for joint in path) for path in paths):
            friction = {
                geometry.GEOMETRIC_MEAN: (own[one] * own[other]) ** 0.5,
                geometry.LARGER: max(own[one], own[other]),
                geometry.SMALLER: min(own[one], own[other]),
                geometry.FIRST: own[one],
                geometry.SECOND: own[other],
                geometry.GIVEN: pairs.friction[k],
            }[pairs.rule[k]]
            five = friction, friction * pairs.anisotropy[k], pairs.torsional[k], *pairs.rolling[k]
            found[min(one, other), max(one, other)] = (*five[:frictions], pairs.margin[k])
    return found


def assert_like_mujoco(path, model, added_margin=0):
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    expected = {
        tuple(sorted(c.geom.tolist())): (
            *c.friction * (np.arange(5) < c.dim - 1),
            c.includemargin - added_margin,
        )
        for c in data.contact
    }
    found = pairs_of(aj.load_mjcf(path), frictions=5)
    assert sorted(found) == sorted(expected)
    assert_allclose([found[pair] for pair in expected], list(expected.values()), atol=1e-9)
    return len(found)


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "model.xml").write_text(f"<mujoco>{text}</mujoco>")
        return tmp_path / "model.xml"

    return write


@pytest.mark.filterwarnings("ignore:.*deprecated", "error:.*not simulated")
@pytest.mark.parametrize("name", ["ant", "hopper", "walker2d", "half_cheetah", "humanoid"])
def test_gymnasiums_walkers_load_whole_and_have_mujocos_pairs(name):
    path = GYMNASIUM / f"{name}.xml"
    spec = mujoco.MjSpec.from_file(str(path))
    for geom in spec.geoms:
        geom.margin += 10
    assert assert_like_mujoco(path, spec.compile(), added_margin=20) > 0


def random_model(rng):
    """A forest of bodies whose spheres all overlap."""
    geoms, bodies = [], []

    def frictions(count):
        return " ".join(map(str, 0.1 + rng.random(count)))

    def spheres(owner):
        text = ""
        for _ in range(rng.integers(1, 3)):
            geoms.append(owner)
            text += (
                f'<geom name="g{len(geoms) - 1}" size="1" pos="0 0 {rng.random() / 9}" '
                f'contype="{rng.integers(4)}" conaffinity="{rng.integers(4)}" '
                f'condim="{rng.choice([1, 3, 4, 6])}" priority="{rng.integers(2)}" '
                f'friction="{frictions(3)}" margin="{rng.random()}" gap="{rng.random()}"/>'
            )
        return text

    def body(depth):
        name = f"b{len(bodies)}"
        bodies.append(name)
        kinds = ["", "", "<joint/>", '<joint type="slide"/><joint/>', "<freejoint/>", "mocap"]
        joint = kinds[rng.integers(4 if depth else 6)]
        start = 'mocap="true">' if joint == "mocap" else f">{joint}"
        text = f'<body name="{name}" {start}{spheres(name)}'
        children = rng.integers(3) if depth < 3 else 0
        return text + "".join(body(depth + 1) for _ in range(children)) + "</body>"

    world = spheres("world") + "".join(body(0) for _ in range(3))
    contact = "".join(
        '<exclude body1="{}" body2="{}"/>'.format(*rng.choice(["world", *bodies], 2, replace=False))
        for _ in range(2)
    )
    for geom in rng.choice(len(geoms), 3, replace=False):
        contact += (
            f'<pair geom1="loose" geom2="g{geom}" condim="{rng.choice([1, 3, 4, 6])}" '
            f'friction="{frictions(5)}" margin="{rng.random()}"/>'
        )
    return (
        f'<option fricmix="{rng.choice(["max", "geometric", "min"])}">'
        f'<flag filterparent="{rng.choice(["enable", "enable", "disable"])}"/></option>'
        f'<worldbody>{world}<body name="loose"><freejoint/><geom name="loose" size="1"/></body>'
        f'</worldbody><contact>{contact}<exclude body1="loose" body2="b0"/></contact>'
    )


@pytest.mark.parametrize("seed", range(40))
def test_random_models_have_mujocos_pairs_friction_and_margins(file, seed):
    path = file(random_model(np.random.default_rng(seed)))
    assert assert_like_mujoco(path, mujoco.MjModel.from_xml_path(str(path))) >= 3


ARM = """<worldbody><body name="upper"><joint/><geom name="upper" size="1" friction="0.25"/>
  <body><joint name="elbow"/><geom size="1" contype="0" conaffinity="0"/>
    <body name="hand"><geom name="palm" size="1" contype="2"/></body>
  </body></body></worldbody>"""


def test_a_parent_and_child_collide_once_a_joint_between_them_is_gone(file):
    scene = aj.load_mjcf(file(ARM))
    assert pairs_of(scene) == {}
    assert pairs_of(scene, ["elbow"]) == pairs_of(scene, ["hand_weld"]) == {(0, 2): (1, 0)}


def test_shapes_added_later_collide_as_default_geoms_do(file):
    scene = aj.load_mjcf(file(ARM), contact_budget=3)
    scene.add_ground(friction=0.5)
    scene.add_body("ball", aj.Sphere(1, friction=2))
    scene.exclude_collision("ball", "hand")
    assert pairs_of(scene) == {(0, 3): (0.5, 0), (2, 3): (1, 0), (0, 4): (2, 0), (3, 4): (1, 0)}
    sim = aj.Simulation(scene)
    assert sim.shape("palm").entity.name == "hand" and sim.model.topology.contact_budget == 3
    assert [shape.name for shape in sim.model.topology.shapes[:3]] == ["upper", None, "palm"]
    with pytest.raises(ValueError, match="body 'hand' already has a shape named 'palm'"):
        scene.add_body("other", aj.Sphere(1, name="palm"))


def test_one_added_shape_is_enough_for_torsional_and_rolling_friction(file):
    scene = aj.load_mjcf(file(ARM + '<option fricmix="min"/>'))
    scene.add_ground(friction=0.5)
    scene.add_body("ball", aj.Sphere(1, friction=2, torsional_friction=1e-3, rolling_friction=2e-3))
    found = pairs_of(scene, frictions=5)
    assert found[3, 4] == (1, 1, 1e-3, 2e-3, 2e-3, 0)
    assert found[0, 4] == (0.25, 0.25, 1e-3, 2e-3, 2e-3, 0)
    assert found[0, 3] == (0.25, 0.25, 0, 0, 0, 0)
    with pytest.raises(ValueError, match="Sphere rolling_friction"):
        aj.Sphere(1, rolling_friction=-1)


def test_a_listed_pair_beats_the_parent_filter_but_not_the_flag_or_the_user(file):
    listed = ARM + '<contact><pair geom1="palm" geom2="upper" friction="3 3"/></contact>'
    scene = aj.load_mjcf(file(listed))
    assert pairs_of(scene) == {(0, 2): (3, 0)}
    scene.exclude_collision("upper", "hand")
    assert pairs_of(scene) == {}
    disabled = aj.load_mjcf(file(listed + '<option><flag contact="disable"/></option>'))
    assert len(aj.Simulation(disabled).model.topology.pairs) == 0


def test_a_height_field_has_mujocos_surface(file):
    path = file("""<asset><hfield name="h" nrow="2" ncol="3" size="3 2 5 1"
      elevation="0 1 2 3 4 8"/></asset><worldbody><geom type="hfield" hfield="h"/></worldbody>""")
    (field,) = aj.load_mjcf(path)._declared.shapes()
    assert field.size == (6, 4) and field.heights.shape == (3, 2)
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    for (i, j), height in np.ndenumerate(field.heights):
        start = np.array([3 * (i - 1) * 0.9999, (4 * j - 2) * 0.9999, 10])
        drop = mujoco.mj_rayHfield(model, data, 0, start, np.array([0.0, 0, -1]))
        assert_allclose(height, 10 - drop, atol=0.01)


def test_the_refusal_lists_what_contacts_leave_out_and_only_for_geoms_that_collide(file):
    path = file("""<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset><worldbody>
      <geom name="floor" type="plane" size="1 1 1"/>
      <body><freejoint/>
        <geom name="egg" type="ellipsoid" size="1 2 3"/><geom type="mesh" mesh="m"/>
        <geom name="skin" type="mesh" mesh="m" contype="0" conaffinity="0" condim="6"/>
        <geom name="tyre" size="1" condim="4"/>
      </body>
      <body mocap="true"><geom name="wave" type="hfield" hfield="h"/></body></worldbody>
      <asset><hfield name="h" nrow="2" ncol="2" size="1 1 1 1"/></asset>
      <contact><pair name="skate" geom1="floor" geom2="tyre" friction="1 0.1"/></contact>""")
    with pytest.raises(ValueError, match="moving hfield geom 'wave'") as caught:
        aj.load_mjcf(path)
    assert not any(name in str(caught.value) for name in ("'skin'", "'tyre'", "'skate'"))
    scene = aj.load_mjcf(path, ignore=["geom"])
    assert pairs_of(scene) == {(0, 1): (1, 0), (0, 2): (1, 0), (0, 3): (1, 0)}
    assert [type(each).__name__ for each in scene._declared.bodies["body1"].visuals] == [
        "Ellipsoid",
        "Triangles",
        "Triangles",
        "Sphere",
    ]


def test_a_kinematic_joint_holds_its_body_where_a_keyframe_puts_it(file):
    scene = aj.load_mjcf(
        file("""<worldbody><body name="base"><freejoint/><geom size="1"/>
          <body name="tip" pos="1 0 0"><joint name="lift" type="slide"/><geom size="1"/></body>
        </body></worldbody><keyframe><key name="up" qpos="0 5 0 0 0 0 1 2"/></keyframe>""")
    )
    scene.add_kinematic_joint("drive", body="tip")
    sim = aj.Simulation(scene)
    sim.reset(keyframe="up")
    drive = sim.world(0).kinematic_joint("drive")
    assert_allclose(sim.state.bodies.position[0], [(0, 5, 0), (-1, 5, 2), (-1, 5, 2)], atol=1e-6)
    assert_allclose((*drive.position, *drive.orientation), (-1, 5, 2, 0, 0, 0, 1), atol=1e-6)
    assert sim.world(0).joint("lift").position == 2
