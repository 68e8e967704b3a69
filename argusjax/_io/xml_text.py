"""Reading an XML file as text, in whichever encoding it was saved."""

import codecs
import re
from pathlib import Path

MAX_FILE_BYTES = 64 * 2**20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}
_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,200}?encoding\s*=\s*["']([\w.-]+)["']""")


def read_xml(path: Path) -> str:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise FileNotFoundError(f"{path} {problem}; give the path of a model file")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, past the limit of {MAX_FILE_BYTES:,}")
    content = path.read_bytes()
    encoding = _encoding(content)
    try:
        return content.decode(encoding)
    except LookupError:
        raise ValueError(f"{path} declares the unknown encoding {encoding!r}; use UTF-8") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}, is not valid {encoding}; save the file as UTF-8, or declare "
            'its encoding: <?xml version="1.0" encoding="..."?>'
        ) from None


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    declared = _DECLARED.match(content)
    name = declared[1].decode() if declared else "utf-8"
    # A declaration that reads as ASCII cannot be in a wide encoding, whatever it says.
    return "utf-8" if name.lower().startswith(("utf-16", "utf-32")) else name
