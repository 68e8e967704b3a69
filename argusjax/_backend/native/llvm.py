"""Handing text to LLVM, and loading the machine code that comes back."""

import ctypes
import threading
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as binding

from argusjax._backend.native.emit import Emitter
from argusjax._backend.native.layout import Layout
from argusjax._backend.native.transfers import transfer_functions

_loaded: list[Any] = []  # XLA may call a handler until the process ends.
_one_at_a_time = threading.Lock()  # All modules share LLVM's global context.
# The loader reserves all memory at once, and does not count the table through which code calls the
# C library. One writable byte makes it reserve a page, which has room for that table.
_WRITABLE_PAGE = "\n@writable_page = global i8 1\n"


class Processor(NamedTuple):
    triple: str
    name: str
    features: str

    def machine(self) -> Any:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        target = binding.Target.from_triple(self.triple)
        options = (
            {"codemodel": "default"}
            if "nvptx" in self.triple
            else {"reloc": "pic", "codemodel": "small"}
        )
        return target.create_target_machine(self.name, self.features, opt=1, **options)


class Compiled(NamedTuple):
    code: bytes  # The code is an object file or PTX.
    scratch: int  # One group of worlds needs this many bytes of scratch memory.

    def packed(self) -> bytes:
        return self.scratch.to_bytes(8) + self.code

    @staticmethod
    def unpacked(data: bytes) -> "Compiled":
        return Compiled(data[8:], int.from_bytes(data[:8]))


@cache
def host() -> Processor:
    features = binding.get_host_cpu_features().flatten()
    return Processor(binding.get_process_triple(), binding.get_host_cpu_name(), features)


def preamble(emitter: Emitter, layout: Layout) -> str:
    """Return the globals and the transfer functions that the emitter's code refers to."""
    return "\n".join([*emitter.globals.values(), transfer_functions(layout, emitter.transfers)])


def compiled(text: str, processor: Processor, *, assembly: bool = False) -> bytes:
    """Compile IR with a few passes. LLVM's full pipelines are several times slower for no gain."""
    with _one_at_a_time:
        text += "" if assembly else _WRITABLE_PAGE
        machine, module = processor.machine(), binding.parse_assembly(text)
        module.triple, module.data_layout = processor.triple, str(machine.target_data)
        module.verify()
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.add_simplify_cfg_pass()
        options = binding.create_pipeline_tuning_options(speed_level=0)
        passes.run(module, binding.create_pass_builder(machine, options))
        # Strength reduction is slow, and the emitter's loops already count in bytes. The option is
        # the whole process's, so it is put back for other users of llvmlite.
        binding.set_option("", "-disable-lsr=true")
        try:
            return (
                machine.emit_assembly(module).encode() if assembly else machine.emit_object(module)
            )
        finally:
            binding.set_option("", "-disable-lsr=false")


def load(code: bytes, function: str) -> Any:
    """Put an object file into this process, and return one of its functions."""
    with _one_at_a_time:
        # Code reaches its constants by 32-bit offsets. Only `use_lmm` keeps them that close.
        empty = binding.parse_assembly("")
        engine = binding.create_mcjit_compiler(empty, host().machine(), use_lmm=True)
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _loaded.append(engine)
        return ctypes.cast(engine.get_function_address(function), ctypes.CFUNCTYPE(None))
