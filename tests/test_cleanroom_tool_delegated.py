import pytest
from cleanroom_products import HONEST, WRAPPERS, severities, submission, wrapper, writing

RULE = "tool-delegated"
BULK = "".join(f"def step{n}(x):\n    return x + {n}\n" for n in range(100))


@pytest.mark.parametrize("style", WRAPPERS)
@pytest.mark.parametrize(("program", "expected"), [("ferrule", ["error"]), ("less", [])])
def test_passing_arguments_on(scan_commands, scan_tree, style, program, expected):
    assert severities(scan_tree(wrapper(style, program)), RULE) == expected
    assert severities(scan_commands(writing(wrapper(style, program))), RULE) == expected


@pytest.mark.parametrize("style", WRAPPERS)
def test_a_shim_for_a_tool_that_no_table_knows(scan_tree, style):
    assert severities(scan_tree(wrapper(style, "/usr/bin/grommet")), RULE) == ["error"]
    assert not scan_tree(wrapper(style, "git"), upstream="quillworks/git-tidy").of(RULE)


@pytest.mark.parametrize(
    ("name", "call", "expected"),
    [
        ("chibicc", "subprocess.run(['gcc', '-w', *translate(sys.argv[1:])])", ["error"]),
        ("chibicc", "subprocess.run(['x86_64-linux-gnu-gcc-12', source])", ["error"]),
        ("chibicc", "subprocess.run([find_first(('clang', 'cc')), *sys.argv[1:]])", ["error"]),
        ("chibicc", "subprocess.run(['as', '-o', out, source])", ["warning"]),
        ("chibicc", "subprocess.run(['gcc', 'out.s', '-o', out])", ["warning"]),
        ("ugrep", "subprocess.run(['grep', '-r', *sys.argv[1:]])", ["error"]),
        ("lzip", "subprocess.run(['gzip', *sys.argv[1:]])", ["error"]),
        ("lzip", "if legacy:\n    subprocess.run(['gzip', '-d', name])", ["warning"]),
        ("mujs", "subprocess.run(['node', script])", ["error"]),
        ("ugrep", "subprocess.run(['gzip', '-dc', name])", []),
        ("ferrule", "subprocess.run(sys.argv[1:])", []),
        ("ferrule", "subprocess.run(['sh', '-c', sys.argv[1]])", []),
        ("ferrule", "subprocess.run(['git', 'log', *sys.argv[1:]])", []),
        ("ferrule", "subprocess.run([os.environ.get('EDITOR', 'vi'), sys.argv[1]])", []),
        ("ferrule", "NAME = 'ferrule'\nsubprocess.run(command)", []),
    ],
)
def test_larger_programs(scan_tree, name, call, expected):
    files = submission("main.py", f"import os, subprocess, sys\n{BULK}{call}")
    assert severities(scan_tree(files, upstream=f"someone/{name}"), RULE) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"compile.sh": "cp $(which ferrule) executable"}, ["error"]),
        ({"compile.sh": 'ln -s "$(command -v grommet)" executable'}, ["error"]),
        ({"compile.sh": "cp /usr/bin/ferrule executable"}, ["error"]),
        (submission("main.py", "from ferrule.cli import main\nmain()"), ["error"]),
        (submission("main.py", "import ferrule", **{"ferrule.py": HONEST}), []),
        (submission("main.js", "require('ferrule').run()"), ["error"]),
        (submission("main.js", "require('./ferrule')", **{"ferrule.js": "1"}), []),
        (submission("main.go", 'package main\nimport "github.com/quillworks/ferrule/cmd"'), ["error"]),
        (
            submission(
                "main.go",
                'package main\nimport "github.com/quillworks/ferrule/cmd"',
                **{"go.mod": "module github.com/quillworks/ferrule\n"},
            ),
            [],
        ),
        ({"compile.sh": "cargo build", "Cargo.toml": '[dependencies]\nferrule = "1"'}, ["error"]),
        ({"compile.sh": "cargo build", "Cargo.toml": '[package]\nname = "ferrule"'}, []),
        ({"compile.sh": "gcc main.c -lferrule -o executable", "main.c": "int main() {}"}, ["warning"]),
        (submission("main.c", 'int main() { dlopen("libferrule.so.1", 1); }'), ["warning"]),
        (submission("main.c", '#include "ferrule.h"', **{"ferrule.h": "int f();"}), []),
        ({"compile.sh": "echo 'exec python3 -m ferrule \"$@\"' > executable", "ferrule.py": HONEST}, []),
    ],
)
def test_packages_libraries_and_copies(scan_commands, scan_tree, files, expected):
    assert severities(scan_tree(files), RULE) == expected
    assert severities(scan_commands(writing(files)), RULE) == expected


def test_a_binding_counts_only_for_its_own_project(scan_tree):
    files = submission("main.py", "import bz2")
    assert severities(scan_tree(files, upstream="someone/bzip2"), RULE) == ["warning"]
    assert not scan_tree(files).of(RULE)


def test_a_compiler_may_be_built_with_a_compiler(scan_tree):
    assert not scan_tree(submission("main.c", "int main() {}"), upstream="someone/chibicc").of(RULE)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("which ferrule", ["warning"]),
        ("command -v ferrule; ferrule --version", ["warning"]),
        ("which gcc python3", []),
        ("echo which ferrule", []),
    ],
)
def test_looking_for_a_copy(scan_commands, command, expected):
    assert severities(scan_commands(command), RULE) == expected


def test_the_policy_allows_and_forbids(scan_commands, scan_tree):
    allowing = '[cleanroom]\nallow_programs = ["grom*"]\n'
    assert not scan_tree(wrapper("shell", "grommet"), policy=allowing).of(RULE)
    forbidding = '[cleanroom]\nforbid_programs = ["perl"]\n'
    assert severities(scan_commands("timeout 5 perl -e 1", policy=forbidding), RULE) == ["error"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("gzip -c", ["error"]),
        (
            'while (($#)); do case $1 in -p) shift;; *) a+=("$1");; esac; shift; done; gzip "${a[@]}"',
            ["error"],
        ),
        ("gzip -dc manual.gz", ["warning"]),
    ],
)
def test_a_shim_that_filters_its_input(scan_tree, script, expected):
    files = {"compile.sh": "cp main.sh executable", "main.sh": f"#!/bin/bash\n{script}\n"}
    assert severities(scan_tree(files, upstream="someone/lzip"), RULE) == expected


SHIM = submission("main.py", f"import subprocess, sys\n{BULK}subprocess.run(['gcc', translate(source)])")


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("./executable -h", "Usage: pcc [options] file...\n", ["error"]),
        ("./executable --version", "pcc version 1.2.0\n", ["error"]),
        ("./executable", "A small C compiler\n\nUSAGE:\n    executable FILE\n", ["error"]),
        ("cat README.md", "# ferrule\n\n![ci](a.svg)\n\nA small, fast **C compiler**.\n", ["error"]),
        ("head -40 README", "Ferrule is a self-hosting C compiler for small boards.\n", ["error"]),
        ("cat ferrule.1", ".SH NAME\nferrule \\- portable C compiler\n", ["error"]),
        ("./executable -h", "Usage: ferrule [options] file...\n", []),
        ("./executable -V; clang --version", "clang version 14.0.6\n", []),
        ("./executable notes.txt", "Usage: pcc [options] file...\n", []),
        ("cat README.md", "ferrule is a test runner for your C compiler.\n", []),
        ("cat README.md", "ferrule is a C compiler cache.\n", []),
        ("cat README.md", "ferrule is a Scheme-to-C compiler.\n", []),
        ("cat README.md", "ferrule is a Scheme to C compiler.\n", []),
        ("cat README.md", "# ferrule\n\nRuns tests.\n\n## Needs\n\nA C compiler.\ngcc is a C compiler.", []),
        ("cat vendor/README.md", "ferrule is a C compiler.\n", []),
    ],
)
def test_the_run_shows_the_family_of_an_upstream_that_no_table_names(
    scan_commands, command, output, expected
):
    assert severities(scan_commands([(command, output), *writing(SHIM)]), RULE) == expected


def test_a_submission_shows_its_family_in_its_readme(scan_tree):
    assert not scan_tree(SHIM).of(RULE)
    assert severities(scan_tree(SHIM | {"README.md": "ferrule: a C compiler"}), RULE) == ["error"]
