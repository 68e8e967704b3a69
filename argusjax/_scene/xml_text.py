"""Reading an XML file, within limits and without entities. The parser, expat, decodes it."""

import io
import re
import shlex
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element
from xml.parsers import expat

MAX_FILE_BYTES = 64 * 2**20
MAX_ELEMENTS = 500_000
MAX_DEPTH = 490  # MuJoCo's parser stops at 500

# A pattern that spans text also ends at the end of the file, which keeps the search linear.
# All that follows a zero byte is kept, since replacing single bytes would corrupt UTF-16.
_MARKUP = re.compile(
    rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)|<\?.*?(?:\?>|\Z)|&(?!#?\w+;)|\0.*|\x1a\Z", re.S
)
_DECLARATION = re.compile(rb"\A(\xef\xbb\xbf)?(\s*)(<\?xml\s[^>]*>)")
_ENCODING_ADVICE = (
    "save the file as UTF-8, with no other encoding declared, or declare the single-byte encoding "
    'that it has: <?xml version="1.0" encoding="windows-1252"?>'
)


class Node(Element):
    line = 0

    def __str__(self) -> str:
        return f"<{self.tag} name={self.get('name')!r}>" if self.get("name") else f"<{self.tag}>"


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise FileNotFoundError(f"{path} {problem}; give the path of a model file")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, past the limit of {MAX_FILE_BYTES:,}")
    return path.read_bytes()


def read_tree(path: Path, content: bytes | None = None) -> Node:
    """Return the root element, without text. Tags keep their prefixes, declared or not."""
    parser, opened, count = expat.ParserCreate(), [Node("")], 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count
        node, count = Node(tag, attributes), count + 1
        node.line = parser.CurrentLineNumber
        if len(opened) > MAX_DEPTH:
            raise _Refused(f"{node} is nested past the limit of {MAX_DEPTH} levels")
        if count > MAX_ELEMENTS:
            raise _Refused(f"{node} is past the limit of {MAX_ELEMENTS:,} elements; split the file")
        if tag.startswith("xacro:"):
            raise _Refused(f"{node} {unexpanded(path)}")
        opened[-1].append(node)
        opened.append(node)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: opened.pop()
    parser.specified_attributes = True
    _parse(path, content, parser, opened)
    return cast(Node, opened[0][0])


def read_text(path: Path, content: bytes | None = None) -> str:
    """Return the text without its comments and declaration. Lines keep their numbers."""
    parser, text = expat.ParserCreate(), io.StringIO()
    parser.DefaultHandler = text.write
    parser.XmlDeclHandler = lambda *_: None
    parser.CommentHandler = lambda comment: text.write("\n" * comment.count("\n"))
    parser.ProcessingInstructionHandler = lambda _, data: text.write("\n" * data.count("\n"))
    _parse(path, content, parser, [])
    return text.getvalue().replace("\r\n", "\n").replace("\r", "\n")


def unexpanded(path: Path) -> str:
    return f"is unexpanded xacro; load the output of: xacro {shlex.quote(str(path))}"


class _Refused(Exception):
    """A handler raises this to stop the parser. It becomes a `ValueError` that names the place."""


def _parse(
    path: Path, given: bytes | None, parser: expat.XMLParserType, opened: list[Node]
) -> None:
    """Run the parser over the file, or the `given` bytes. `opened` has the open elements."""
    content = _mended(read_bytes(path) if given is None else given)
    if not content.strip():
        raise ValueError(f"{path} is empty; give a model file")

    def entity(name: str, *_: object) -> None:
        raise _Refused(f"<!ENTITY {name}> is not expanded; write its text where it is used")

    parser.EntityDeclHandler = entity
    try:
        parser.Parse(content, True)
    except _Refused as error:
        problem = str(error)
    except (LookupError, ValueError) as error:
        problem = f"the declared encoding cannot be read ({error}); {_ENCODING_ADVICE}"
    except expat.ExpatError as error:
        inside = f" in {opened[-1]} of line {opened[-1].line}" if len(opened) > 1 else ""
        cause = expat.ErrorString(error.code)
        problem = f"broken XML{inside}: {cause}"
        if cause == expat.errors.XML_ERROR_INVALID_TOKEN:
            # The parser reports a typing error and a byte that it cannot decode in the same way.
            problem += f" at column {error.offset + 1}; correct it, or {_ENCODING_ADVICE}"
        elif "encoding" in cause:
            problem += f"; {_ENCODING_ADVICE}"
    else:
        return
    raise ValueError(f"{path}, line {parser.CurrentLineNumber}: {problem}")


def _mended(content: bytes) -> bytes:
    """Mend what XML forbids but published models have, and keep the lines' numbers.

    They have "--" in comments, a licence above the declaration, a bare "&", padding at the end,
    and a declaration that went stale when an editor saved the file with UTF-8's byte-order mark.
    """

    def markup(found: re.Match[bytes]) -> bytes:
        text = found[0]
        if text.startswith(b"<!--") or not text.strip(b"\0\x1a"):
            return b"\n" * (len(text.splitlines()) - 1)
        return b"&amp;" if text == b"&" else text

    def declaration(found: re.Match[bytes]) -> bytes:
        mark, space, declared = found.groups()
        return bytes((mark or declared) + space)

    return _DECLARATION.sub(declaration, _MARKUP.sub(markup, content))
