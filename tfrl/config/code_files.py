"""The source code that one of the user's objects is made of, found by reading it and never by running it."""

import ast
import functools
import hashlib
import importlib.machinery
import site
import sys
from collections.abc import Iterator
from pathlib import Path

_OWN_PACKAGES = ("tfrl", "mpi_launch")


def code_digests(file: Path, name: str, module: str = "") -> dict[str, str]:
    """A digest of what defines the object `name` in a file, and one of each of the user's modules that it imports.

    Comments and layout do not count. Nor does the rest of the object's own file, such as a script's training.
    """
    tree = _parsed(file)
    digests = {f"{file}:{name}": _digest(ast.Module(_defining(tree.body, name.partition(".")[0]), []))}
    return digests | {str(helper): _digest(_parsed(helper)) for helper in helper_files(file, module)}


def helper_files(file: Path, module: str = "") -> list[Path]:
    """The files beside it, or in the package of its `module`, that it imports, directly or through each other."""
    root, package = (
        file.parents[module.count(".") + (file.name == "__init__.py" and bool(module))],
        module.split(".")[0],
    )
    files = [file]
    for each in files:
        for folder, name in _imports(each, root):
            top = name.partition(".")[0]
            if folder == root and top != package and is_library(top):
                continue
            for part in name.split("."):
                folder /= part
                candidates = folder.with_suffix(".py"), folder / "__init__.py"
                files += [path for path in candidates if path.is_file() and path not in files]
    return files[1:]


def nested_imports(file: Path) -> set[str]:
    """The top-level modules that its functions import when they are called."""
    functions = [node for node in ast.walk(_parsed(file)) if isinstance(node, ast.FunctionDef)]
    return {name.partition(".")[0] for each in functions for level, name in _imported_names(each) if not level}


@functools.cache
def is_library(module: str) -> bool:
    """Whether a top-level module is Python's, tfrl's or an installed one."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    is_known = module in sys.stdlib_module_names or module in _OWN_PACKAGES
    return is_known or importlib.machinery.PathFinder.find_spec(module, folders) is not None


def _parsed(file: Path) -> ast.Module:
    """What is wrong with a file is for its import to say."""
    try:
        return ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return ast.Module([], [])


def _digest(tree: ast.Module) -> str:
    return hashlib.sha256(ast.unparse(tree).encode(errors="replace")).hexdigest()[:32]


def _imports(file: Path, root: Path) -> Iterator[tuple[Path, str]]:
    """Each dotted name that a file may import, after the folder in which it would lie."""
    for level, name in _imported_names(_parsed(file)):
        if level <= len(file.parents):
            yield file.parents[level - 1] if level else root, name


def _imported_names(tree: ast.AST) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, ".".join(filter(None, [node.module, alias.name]))) for alias in node.names)


def _defining(body: list[ast.stmt], name: str) -> list[ast.stmt]:
    """The statements that set or change a name, or any name that those read. All of them, if none sets it."""
    statements = [
        each
        for statement in body
        for each in (statement.body if isinstance(statement, ast.If) and _is_main_guard(statement) else [statement])
    ]
    needed, kept = {name}, set[int]()
    while more := {place for place, each in enumerate(statements) if needed & set(_written(each))} - kept:
        kept |= more
        needed |= {node.id for place in more for node in ast.walk(statements[place]) if isinstance(node, ast.Name)}
    return [statements[place] for place in sorted(kept)] or statements


def _is_main_guard(statement: ast.If) -> bool:
    return ast.unparse(statement.test) == "__name__ == '__main__'"


def _written(node: ast.AST) -> Iterator[str]:
    """The global names that a statement binds, or whose objects it may change."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
            yield from (name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names)
            return
        case ast.alias():
            yield (node.asname or node.name).partition(".")[0]
        case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            yield from (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=owner)))):  # such as SIZES.append(3)
            yield owner
    for child in ast.iter_child_nodes(node):
        yield from _written(child)
