"""What the MJCF reader takes, what its flags switch off, and what it refuses."""

import mujoco
import pytest

import argusjax as aj
from argusjax._archive.scene import encoded_scene
from argusjax._cli import main
from argusjax._io import mjcf_fields

TEMPLATE = """<mujoco>{top}<option {fluid}><flag {flags}/></option><worldbody>{world}
  <site name="hook" pos="0 0 1"/>
  <body name="arm" {lift}><joint name="hinge" {limit} {spring} {damper} {friction}/>
    <geom name="é" size="0.1" {geom}/><site name="tip" pos="1 0 0"/>{arm}</body>
  <body><joint name="slide" type="slide"/><geom size="0.1"/></body></worldbody>
  <tendon><spatial name="cable" {spring} {damper} {friction} {limit} {cable}>
    <site site="hook"/>{via}<site site="tip"/></spatial></tendon>
  <equality>{equality}</equality>
  <actuator><position joint="hinge" {gain} {clamp}/>{actuator}</actuator>
  <sensor><tendonpos tendon="cable"/>{sensor}</sensor></mujoco>"""
USUAL = {
    "fluid": 'density="1"',
    "lift": 'gravcomp="1"',
    "limit": 'range="0 2"',
    "spring": 'stiffness="1 2"',
    "damper": 'damping="1 2"',
    "friction": 'frictionloss="1"',
    "equality": '<joint joint1="hinge" joint2="slide"/>',
    "clamp": 'ctrlrange="0 1"',
}
SLOTS = ["top", "flags", "world", "geom", "arm", "cable", "via", "gain", "actuator", "sensor"]
FLEX = '<flexcomp name="rope" type="grid" count="3 1 1" spacing="0.1 0.1 0.1" dim="1">'
FLEX += '<edge equality="true"/></flexcomp>'


def text(**parts):
    return TEMPLATE.format(**dict.fromkeys(SLOTS, "") | USUAL | parts)


def declared(source, **options):
    return encoded_scene(aj.load_mjcf(source, **options)._declared, {})


def test_a_path_text_a_spec_and_a_model_give_the_same_scene(tmp_path):
    (path := tmp_path / "arm.xml").write_text(text(), encoding="utf-8")
    stale = f'\ufeff\n<?xml version="1.0" encoding="ISO-8859-1"?>\n{text()}'
    for source in (text(), stale, mujoco.MjSpec.from_string(text())):
        assert declared(source) == declared(path)
    assert declared(mujoco.MjModel.from_xml_string(text())) == declared(path)


def test_a_model_is_read_as_edited_and_left_as_it_is():
    model = mujoco.MjModel.from_xml_string(text(flags='limit="disable"'))
    model.body("arm").mass = 7
    assert aj.load_mjcf(model)._declared.bodies["arm"].mass == 7 and model.jnt_limited[0]


def test_text_finds_its_includes_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "arm.xml").write_text(text(), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    assert declared('<mujoco><include file="arm.xml"/></mujoco>') == declared(text())


@pytest.mark.parametrize(
    "source, message",
    [
        ("<mujoco>\n<worldbody>", "the XML text, line 2: broken XML"),
        ("", "an empty string"),
        ("<robot/>", "use load_urdf"),
        (text(geom='mass="x"'), "the XML text is not a valid MJCF model"),
        (b"<mujoco/>", "'bytes'; give a path, XML text"),
    ],
)
def test_a_bad_source_is_named_with_its_fault(source, message):
    with pytest.raises((ValueError, TypeError), match=message):
        aj.load_mjcf(source)


@pytest.mark.parametrize(
    "flags, parts",
    [
        ("limit", "limit"),
        ("frictionloss", "friction"),
        ("equality", "equality"),
        ("spring", "spring"),
        ("damper", "damper"),
        ("clampctrl", "clamp"),
        ("spring damper", "spring damper fluid lift"),
        ("constraint", "limit friction equality"),
    ],
)
def test_a_flag_that_disables_a_feature_is_as_good_as_leaving_it_out(flags, parts):
    flagged = " ".join(f'{flag}="disable"' for flag in ("contact", *flags.split()))
    without = text(flags='contact="disable"', **dict.fromkeys(parts.split(), ""))
    assert declared(text(flags=flagged)) == declared(without)


def test_disabled_actuators_keep_their_place_and_disabled_sensors_read_zero():
    sim = aj.Simulation(aj.load_mjcf(text(flags='actuation="disable" sensor="disable"')))
    (actuator,) = sim.model.actuators
    assert (actuator.joint, actuator.gain, actuator.is_servo) == ("hinge", 0, False)
    assert sim.sensor("sensor0").tolist() == [[0]]


PID = '<extension><plugin plugin="mujoco.pid"/></extension>'
PLUGGED = (
    '<plugin name="pid" joint="hinge" plugin="mujoco.pid"><config key="kp" value="1"/></plugin>'
)
BALL = '<body><joint pos="1 0 0"/><joint name="eye" type="ball" {}/><geom size="1"/></body>'


@pytest.mark.parametrize(
    "feature, named, parts",
    [
        ("flex", "'rope'", {"world": FLEX}),
        ("plugin", "'pid'", {"top": PID, "actuator": PLUGGED}),
        ("actuator", "'u'", {"actuator": '<general name="u" joint="hinge" gaintype="user"/>'}),
        ("capstan", "'cable'", {"via": '<site site="eye" capstan="1"/>', "friction": "",
                                "world": '<site name="eye" pos="1 1 1"/>'}),
        ("tendon_armature", "'cable'", {"cable": 'armature="1"'}),
        ("ball", "'eye'", {"world": BALL.format('range="0 9"')}),
        ("springyield", "'eye'", {"world": BALL.format('stiffness="1" springyield="1"')}),
        ("adhesion", "'é'", {"geom": 'adhesion="1"'}),
        ("surfacevel", "'é'", {"geom": 'surfacevel="1 0 0 0 0 0"'}),
        ("override", "override", {"flags": 'override="enable"'}),
    ],
)  # fmt: skip
def test_what_would_change_the_motion_is_refused_by_name_unless_ignored(feature, named, parts):
    with pytest.raises(ValueError, match=rf"{named}.*ignore=\['{feature}'\]"):
        aj.load_mjcf(text(**parts))
    assert "arm" in aj.load_mjcf(text(**parts), ignore=[feature])._declared.bodies


def test_a_sensor_that_is_not_simulated_only_warns():
    source = text(sensor='<user name="mine" dim="1"/>')
    with pytest.warns(UserWarning, match="not simulated: sensor 'mine'"):
        aj.load_mjcf(source)
    assert len(aj.load_mjcf(source, ignore=["sensor"])._declared.sensors) == 1


def test_ignore_takes_only_a_list_of_known_names():
    with pytest.raises(ValueError, match="'flexes'.*nearest are \\['flex'"):
        aj.load_mjcf(text(), ignore=["flexes"])
    with pytest.raises(TypeError, match=r"such as \['flex'\]"):
        aj.load_mjcf(text(), ignore="flex")


@pytest.mark.parametrize(
    "known, field",
    [
        ("opt_density", "density"),
        ("body_gravcomp", "body_gravcomp"),
        ("disable_warmstart", "warmstart"),
    ],
)
def test_a_setting_of_a_later_mujoco_is_refused_only_where_it_is_set(monkeypatch, known, field):
    forgetful = mjcf_fields._known() - {known, "body_subtreemass"}
    monkeypatch.setattr(mjcf_fields, "_known", lambda: forgetful)
    aj.load_mjcf(text(fluid="", lift=""))
    with pytest.raises(ValueError, match=rf"setting '{field}'.*ignore=\['{field}'\]"):
        aj.load_mjcf(text(flags='warmstart="disable"'))
    aj.load_mjcf(text(flags='warmstart="disable"'), ignore=[field])


def test_a_mujoco_with_other_rules_is_refused(monkeypatch):
    monkeypatch.setattr(mujoco, "__version__", "3.8.1")
    with pytest.raises(ImportError, match="needs MuJoCo 4.0 or later.*3.8.1"):
        aj.load_mjcf(text())


def test_the_command_line_refuses_and_ignores_alike(tmp_path, capsys):
    path = tmp_path / "rich.xml"
    path.write_text(text(world=FLEX, cable='armature="1"'), encoding="utf-8")
    assert main(["run", str(path)]) == 1
    assert "--ignore flex,tendon_armature" in capsys.readouterr().err
    # The keyframe is looked up once the file has loaded, which spares the test a compile.
    arguments = ["--ignore", "flex,tendon_armature", "--worlds", "1", "--keyframe", "none"]
    assert main(["run", str(path), *arguments]) == 1
    assert "no keyframe named" in capsys.readouterr().err
