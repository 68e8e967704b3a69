"""Replacing a file whole or not at all. Every file that users save goes through here."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def resolved(path: Path) -> Path:
    """Follow the symbolic links in a path to the file that a save writes, which need not exist."""
    target = Path(os.path.realpath(path))
    try:
        target.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise OSError(
                f"{path} leads into a loop of symbolic links; remove the loop, or give another path"
            ) from None
    return target


def check_permission(path: Path) -> None:
    """A rename would replace a file that is read-only."""
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(f"there is no permission to write {path}; give another path")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write a draft at, which takes the file's place and permissions once done."""
    if path.exists() and not path.is_file():
        # A pipe or a device has no contents to lose, and must stay what it is.
        yield path
        return
    target = resolved(path)
    # A private folder lets the draft have the file's own name, however long, and hides it.
    with tempfile.TemporaryDirectory(prefix=".argusjax-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            _copy_permissions(target, draft)
        os.replace(draft, target)


def _copy_permissions(source: Path, draft: Path) -> None:
    """Copy the mode, and as far as the system allows, the group and owner that it applies to."""
    if hasattr(os, "chown"):
        status = source.stat()
        with suppress(OSError):
            os.chown(draft, -1, status.st_gid)
            os.chown(draft, status.st_uid, -1)
    shutil.copymode(source, draft)
