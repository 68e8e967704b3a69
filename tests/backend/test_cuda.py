"""What can be shown of the CUDA kernel without a GPU, and of XLA's interface from its header.

A thread runs the same program as a single lane does, which the other tests run on the CPU.
"""

import re
import shutil
import subprocess
from importlib import util
from pathlib import Path

import jax
import pytest
from jax.experimental import topologies

import argusjax as aj
from argusjax._backend.native import cuda, ffi
from tests.backend import scenes
from tests.backend.kernels import tick_program

# The H100 as XLA describes a card, with figures from NVIDIA's data sheet.
H100 = """
platform_name: "CUDA"  device_description_str: "NVIDIA H100 80GB HBM3"
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132  clock_rate_ghz: 1.98  fpus_per_core: 128
  device_memory_size: 80000000000  memory_bandwidth: 3350000000000  l2_cache_size: 52428800
  threads_per_warp: 32  threads_per_core_limit: 2048  threads_per_block_limit: 1024
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  shared_memory_per_core: 233472  shared_memory_per_block: 49152
  shared_memory_per_block_optin: 232448
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
}"""


@pytest.fixture(scope="module")
def humanoid():
    return scenes.robot("humanoid", worlds=256)


def ptxas():
    package = util.find_spec("nvidia")
    folders = package.submodule_search_locations if package else []
    found = [path for folder in folders for path in Path(folder).glob("*/bin/ptxas")]
    return next(iter(found), None) or shutil.which("ptxas") or pytest.skip("needs the cuda extra")


@pytest.mark.slow
def test_ptxas_assembles_the_humanoid_with_its_scratch_off_the_stack(humanoid, tmp_path):
    (path := tmp_path / "tick.ptx").write_bytes(cuda.compile_kernel(tick_program(humanoid)).code)
    for card in ("sm_80", "sm_90"):
        command = [ptxas(), "-v", f"-arch={card}", path, "-o", tmp_path / "tick.cubin"]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert f"'argusjax' for '{card}'" in report
        assert max(map(int, re.findall(r"(\d+) bytes stack frame", report))) < 2048


def flat_step(sim):
    leaves, structure = jax.tree.flatten((sim.model, sim.state))

    def step(leaves):
        return jax.tree.leaves(aj.step(*jax.tree.unflatten(structure, leaves)))

    return jax.jit(step), leaves


def test_a_tick_lowers_for_cuda_to_one_call(humanoid):
    step, leaves = flat_step(humanoid)
    text = step.trace(leaves).lower(lowering_platforms=("cuda",)).as_text()
    assert re.findall(r"stablehlo\.(custom_call @argusjax|while|case|add|multiply)", text) == [
        "custom_call @argusjax"
    ]


def test_xla_compiles_a_tick_for_an_h100_to_one_launch(humanoid):
    if not util.find_spec("jax_cuda13_plugin"):
        pytest.skip("needs the cuda extra")
    if jax.default_backend() == "gpu":
        card = jax.devices()[0]
    else:
        (card,) = topologies.get_topology_desc(
            platform="cuda", target_config=H100, topology="1x1x1"
        ).devices
    step, leaves = flat_step(humanoid)
    there = jax.NamedSharding(jax.sharding.Mesh([card], ("worlds",)), jax.P())
    shapes = [jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=there) for a in leaves]
    text = step.lower(shapes).compile().as_text()
    assert text.count(" custom-call(") == 1 and " while(" not in text


def test_the_portable_step_lowers_for_other_devices_without_a_matrix_product():
    """On a GPU or a TPU, those would be computed in less than float32."""
    step, leaves = flat_step(scenes.loop(backend="portable"))
    for platform in ("cuda", "rocm", "tpu"):
        text = step.trace(leaves).lower(lowering_platforms=(platform,)).as_text()
        assert "stablehlo.while" in text
        assert not re.search(r"argusjax_|callback|stablehlo\.dot", text)


def test_the_handlers_agree_with_the_header_of_this_jaxlib():
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text()
    header = re.sub(r"//.*", "", header)
    functions = re.findall(r"_XLA_FFI_API_STRUCT_FIELD\(XLA_FFI_(\w+)\);", header)
    assert {name: functions.index(name) for name in ffi.API} == ffi.API

    def fields(name):
        body = re.search(rf"struct XLA_FFI_{name} {{(.*?)}};", header, re.DOTALL)[1]
        return re.findall(r"(\w+);", body)[2:]

    assert fields("CallFrame")[:5] == ["api", "ctx", "stage", "args", "rets"]
    assert fields("Args") == ["size", "types", "args"]
    assert fields("Rets") == ["size", "types", "rets"]
    assert fields("Buffer") == ["dtype", "data", "rank", "dims"]
    assert fields("Api") == ["api_version", "internal_api"]
    assert fields("Api_Version") == ["major_version", "minor_version"]
    assert fields("Metadata")[0] == "traits"
    assert fields("Error_Create_Args") == ["message", "errc"]
    assert fields("Stream_Get_Args") == ["ctx", "stream"]
    assert fields("ThreadPool_Schedule_Args") == ["ctx", "task", "data"]
