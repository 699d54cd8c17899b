"""What holds on Linux but not on Windows or Apple silicon, found without running there."""

import ast
import pickle
from pathlib import Path

import numpy as np
import pytest
from samples import KERNELS, make, wavy

import tubefit

ROOT = Path(__file__).parent.parent
PACKAGES = ("formulations", "interface", "problems", "solvers", "support", "validation")
# A long double is a double there, and a C long has 32 bits on Windows.
NARROWER = {"longdouble", "clongdouble", "float128", "long", "ulong", "c_long"}
POSIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios"}
POSIX_NAMES = {
    *("fork", "getpgid", "getuid", "killpg", "mkfifo", "sched_getaffinity", "setsid", "sysconf"),
    *("SIGALRM", "SIGHUP", "SIGKILL", "SIGPIPE", "alarm", "setitimer"),
}
TEXT_METHODS = {"read_text", "write_text", "TextIOWrapper"}


def uses_default_encoding(call):
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    keywords = {keyword.arg for keyword in call.keywords}
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    texts = [each.value for each in arguments if isinstance(getattr(each, "value", 0), str)]
    if "encoding" in keywords or any(text.startswith("utf-") for text in texts):
        return False
    if name == "open" or (name in TEXT_METHODS and isinstance(call.func, ast.Attribute)):
        return not any("b" in text and len(text) <= 3 for text in texts)
    return name in ("run", "Popen", "check_output") and "text" in keywords


def assumptions(node, guarded=False):
    """(line, kind) of each one. POSIX is allowed in a function that looks at the platform."""
    match node:
        case ast.FunctionDef():
            guarded = guarded or any(s in ast.unparse(node) for s in ("sys.platform", "os.name"))
        case ast.Attribute(attr=name) if name in NARROWER:
            yield node.lineno, "width"
        case ast.Attribute(value=ast.Name("os" | "signal"), attr=name) if name in POSIX_NAMES:
            yield from [(node.lineno, "posix")] * (not guarded)
        case ast.Import(names) if {each.name for each in names} & POSIX_MODULES and not guarded:
            yield node.lineno, "posix"
        case ast.Call(args=[ast.Constant("fork")]) if not guarded:
            yield node.lineno, "fork"
        case ast.Call(func=ast.Attribute(ast.Name("shlex"), "split")) if not guarded:
            yield node.lineno, "backslashes"
        case ast.Call() if uses_default_encoding(node):
            yield node.lineno, "encoding"
    for child in ast.iter_child_nodes(node):
        yield from assumptions(child, guarded)


@pytest.mark.parametrize("package", PACKAGES)
def test_the_source_assumes_no_platform(package):
    paths = sorted((ROOT / package).rglob("*.py"))
    found = [
        f"{path.relative_to(ROOT)}:{line}: {kind}"
        for path in paths
        for line, kind in assumptions(ast.parse(path.read_bytes()))
    ]
    assert paths
    assert not found


@pytest.mark.parametrize(
    ("code", "kinds"),
    [
        ("x.astype(np.longdouble)", ["width"]),
        ("np.zeros(3, np.long)", ["width"]),
        ("path.read_text()", ["encoding"]),
        ("open(path, 'w')", ["encoding"]),
        ("subprocess.run(words, text=True)", ["encoding"]),
        ("open(path, 'rb'), path.write_text(text, encoding='utf-8')", []),
        ("os.killpg(pid, signal.SIGKILL)", ["posix", "posix"]),
        ("import resource", ["posix"]),
        ("multiprocessing.get_context('fork')", ["fork"]),
        ("shlex.split(command)", ["backslashes"]),
        ("def f():\n  if sys.platform != 'win32': os.setsid()", []),
    ],
)
def test_each_kind_of_assumption_is_found(code, kinds):
    assert [kind for _, kind in assumptions(ast.parse(code))] == kinds


@pytest.mark.parametrize("kernel", KERNELS)
def test_problems_and_solutions_can_be_sent_to_a_spawned_process(kernel):
    X, y = wavy()
    solution = tubefit.solve(make("nu-svr", X, y, kernel=KERNELS[kernel]))
    copy = pickle.loads(pickle.dumps(solution))
    np.testing.assert_array_equal(copy.predict(X), solution.predict(X))
    assert tubefit.solve(copy.problem).objective == pytest.approx(solution.objective)
    assert not copy.problem.y.flags.writeable
