"""The files that an MJCF model is made of."""

import hashlib
import re
from pathlib import Path

_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_FILE = re.compile(r"""\bfile\w*\s*=\s*["']([^"']+)""")
_FOLDER = re.compile(r"""\b(?:mesh|texture|asset)dir\s*=\s*["']([^"']+)""")


def model_digests(xml: str | Path) -> dict[str, str]:
    """A digest of a model's file, and of each file that it includes or loads. A model's own text has only the latter.

    A digest of the compiled model would change with MuJoCo's version.
    """
    is_text = str(xml).lstrip().startswith("<")
    files, folders = ([], [Path()]) if is_text else ([Path(xml)], [Path(xml).parent])
    texts = [str(xml) if is_text else _text(Path(xml))]
    for text in texts:
        folders += [folders[0] / name for name in _FOLDER.findall(text)]
        for file in _named(text, folders):
            if file.suffix.lower() == ".xml" and file not in files:
                files.append(file)
                folders.append(file.parent)
                texts.append(_text(file))
    assets = {file for text in texts for file in _named(text, folders)}.difference(files)
    contents = {file: " ".join(_text(file).split()).encode() for file in files}
    contents |= {file: file.read_bytes() for file in sorted(assets)}
    return {str(file): hashlib.sha256(content).hexdigest()[:32] for file, content in contents.items()}


def _text(file: Path) -> str:
    return _COMMENT.sub("", file.read_text("utf-8-sig", errors="replace")) if file.is_file() else ""


def _named(text: str, folders: list[Path]) -> list[Path]:
    paths = (folder / name for name in _FILE.findall(text) for folder in folders)
    return [path.resolve() for path in paths if path.is_file()]
