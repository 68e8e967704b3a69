"""What can be shown of the CUDA kernel without a GPU, and of XLA's interface from its header."""

import ctypes
import re
from importlib import util
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from jax.experimental import topologies

import argusjax as aj
from argusjax._backend.native import call, cuda, ffi, llvm
from benchmarks.gpu_resources import assembled, find_ptxas, tick_program
from tests.backend import scenes
from tests.support import same_bits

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
    return scenes.robot("humanoid", worlds=256, backend="native")


@pytest.mark.slow
def test_ptxas_assembles_the_humanoid_with_its_scratch_off_the_stack(humanoid):
    ptxas = find_ptxas() or pytest.skip("needs the cuda-tests extra")
    code = cuda.compile_kernel(tick_program(humanoid)).code
    for card in ("sm_80", "sm_90"):
        report = assembled(ptxas, code, card)
        assert f"'argusjax' for '{card}'" in report
        assert max(map(int, re.findall(r"(\d+) bytes stack frame", report))) < 2048


def on_the_host(program):
    """A stand-in for the driver's launch, which runs the GPU's own IR one thread after another."""
    text, scratch = cuda.module_text(program)
    arrays = len(program.inputs) + len(program.outputs) + 1
    text = re.sub(r"declare .*nvvm.*|ptx_kernel", "", text)
    text = re.sub(r"call i32 @llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x\(\)", r"add i32 %\1, 0", text)
    text = text.replace("i64 %worlds)", "i64 %worlds, i32 %tid, i32 %ctaid, i32 %nctaid)")
    types = *[ctypes.c_int64] * (arrays + 1), *[ctypes.c_int] * 3
    code = llvm.load(llvm.compiled(text, llvm.host()), "argusjax")
    thread, launches = ctypes.cast(code, ctypes.CFUNCTYPE(None, *types)), []
    words = ctypes.POINTER(ctypes.POINTER(ctypes.c_int64))

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64, *[ctypes.c_int] * 7, ctypes.c_int64, words)
    def launch(function, warps, grid_y, grid_z, threads, y, z, shared, stream, parameters):
        launches.append((function, warps, grid_y, grid_z, threads, y, z, shared))
        values = [parameters[k][0] for k in range(arrays + 1)]
        for warp, lane in np.ndindex(warps, threads):
            thread(*values, lane, warp, warps)
        return 0

    return SimpleNamespace(cuLaunchKernel=launch), scratch, launches


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the other tests use the real driver")
def test_the_gpus_code_and_its_launch_give_the_cpus_bits_on_the_host(monkeypatch):
    sim = scenes.robot(worlds=75)
    sim.step(20)
    program = tick_program(sim)
    driver, scratch, launches = on_the_host(program)
    monkeypatch.setattr(cuda, "_driver", lambda: driver)
    monkeypatch.setattr(cuda, "_loaded_kernel", lambda *_: 1234)
    monkeypatch.setattr(cuda, "_MOST_WARPS", 2)  # So a thread must take a second world.
    # A CPU has no stream, but another function of XLA's fills the same field.
    monkeypatch.setitem(ffi.API, "Stream_Get", functions_of_xla().index("RunId_Get"))
    handler = cuda.load_handler(b"", len(program.inputs), len(program.outputs))
    jax.ffi.register_ffi_target("as_on_a_gpu", jax.ffi.pycapsule(handler), platform="cpu")
    monkeypatch.setitem(call._registered, "as_on_a_gpu", scratch)

    expected = aj.step(sim.model, sim.state)
    monkeypatch.setattr(call, "_register", lambda *_: "as_on_a_gpu")
    monkeypatch.setattr(call.cpu, "thread_count", lambda *_: cuda.warp_count(75, scratch))
    jax.clear_caches()
    assert same_bits(aj.step(sim.model, sim.state), expected)
    assert launches == [(1234, 2, 1, 1, 32, 1, 1, 0)]
    jax.clear_caches()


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
        pytest.skip("needs the cuda-tests extra")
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


HEADER = re.sub(r"//.*", "", Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text())


def functions_of_xla():
    return re.findall(r"_XLA_FFI_API_STRUCT_FIELD\(XLA_FFI_(\w+)\);", HEADER)


def test_the_handlers_agree_with_the_header_of_this_jaxlib():
    assert {name: functions_of_xla().index(name) for name in ffi.API} == ffi.API

    def fields(name):
        body = re.search(rf"struct XLA_FFI_{name} {{(.*?)}};", HEADER, re.DOTALL)[1]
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
