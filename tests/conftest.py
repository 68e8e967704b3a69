import os

import jax
import pytest
from hypothesis import settings

from argusjax import _simulation
from argusjax._backend.update import chosen_target

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def float64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


# These files start first, so that no long one is left for the end.
LONG = ("test_contact_gradients", "test_gradients", "test_backends", "test_docs", "test_notebooks")
# `python -m benchmarks.gpu` runs these folders and files, on the default device.
ON_A_GPU = {"backend", "collision", "docking", "dynamics", "handles", "test_env", "test_simulation"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*LONG, item.path.stem].index(item.path.stem))
    for item in items:
        if ON_A_GPU & {item.path.stem, item.path.parent.name}:
            item.add_marker("gpu")


@pytest.fixture(autouse=True, scope="session")
def _share_compiled_code(tmp_path_factory, worker_id):
    """Files and workers share one cache, for this run only unless the environment names one."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    os.environ.setdefault("ARGUSJAX_CACHE_DIR", str(folder))
    if not jax.config.jax_compilation_cache_dir:
        jax.config.update("jax_compilation_cache_dir", str(folder / "compiled"))


@pytest.fixture(autouse=True, scope="module")
def _release_compiled_code():
    yield
    # Each compiled function maps memory, and a process may only hold so many mappings.
    jax.clear_caches()


@pytest.fixture(autouse=True, scope="session")
def _native_on_any_device():
    """On a GPU, the tests are there to prove the native back end, which is not its default."""

    def natively(asked, mesh):
        return chosen_target("native" if asked == "auto" else asked, mesh)

    with pytest.MonkeyPatch.context() as patch:
        if jax.default_backend() == "gpu":
            patch.setattr(_simulation, "chosen_target", natively)
        yield
