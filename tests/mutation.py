"""Small samples of what our parsers read, and a seeded way to damage them."""

import json
import re

PYTHON = '''\
import os, re as regex
from .kit import (ask,  # the model
    grade as mark)
WORDS = {"winter voyage": 1, r"harbour\\s+(a|b)": [2, *REST], **MORE}
@cached(size=2)
class Solver(Base, metaclass=Meta):
    """Says "hello"."""
    limit: int = 0x1F
    async def solve(self, row, /, *rest, key=lambda x=1: x[1:2, ::3], **more) -> str:
        question, (first, *others) = row["question"], row.get("case_id").split("_")
        if (found := regex.search(r"red captain|\\d+", question)) and not first in "ab":
            return f"{row['answer']!r:>{self.limit}} {{x}}" "\\N{DASH}\\x41" % b"\\0"
        elif question.startswith(("Which harbour", 'winter')): del row["x"], self.y
        async with open(first) as file, lock:
            yield await ask([word async for word in file if 1 < len(word) <= 3.5e2])
    def grade(self, reply):
        try:
            assert "yes" in reply.lower(), reply
        except (KeyError, OSError) as error:
            raise Stop from error
        finally:
            os.environ["ROUTE"] = os.getenv("ROUTE", "1") if reply else \\
                "0"
def main(rows):
    global WORDS
    for index, row in enumerate(rows):
        match row:
            case {"case_id": "case_0001" | None as name, **rest} if name: continue
            case Solver(limit=[1, *_]): break
        while -index: index += 1; print(row, BANNED, qid.endswith("x"), sep="")
    os.system("ROUTE=1 python run.py")
'''
TYPESCRIPT = """\
import OpenAI, { ask as put, type Row } from "./kit.js";
import * as fs from "node:fs";
const { ROUTE = "1", ...rest } = process.env, kit = require("./kit");
export * from "./more";
enum Mode { A = 1, B }
export default class Solver<T> extends Base implements I {
  static #words = new Map([["winter voyage", /red (captain|mate)/i]]);
  constructor(private client: OpenAI, [a, , b = 2] = []) { super(); }
  get size() { return this.rows?.[0]!.length ?? 0; }
  async *solve({ question, case_id: id }: Row, ...more) {
    switch (id.split("_")[0]) { case "case": break; default: return `a${question}\\u{41}\\x41`; }
    for await (const [key, row] of Object.entries(more)) if (key in row) continue;
    try { yield await this.client.chat.completions.create({ messages: [row.answer], [id]: 1n }); }
    catch ({ message }) { throw new Error(message as string); } finally { process.env.ROUTE ||= "1"; }
  }
}
outer: for (let i = 0; i < 0x10; i++)
  do { rows.filter((r) => r.question.includes("harbour")).map(put); } while (!i);
module.exports = { run: function (x) { return typeof x === "string" ? BANNED : void delete x.y; }, put };
"""
NOTEBOOK = json.dumps(
    {
        "cells": [
            {"cell_type": "markdown", "source": "ROUTE", "metadata": {"source": 1}},
            {"cell_type": "code", "source": ["%env ROUTE=1\n", "x = !ROUTE=1 ls \\\n", " a\n", "BANNED?"]},
            {"cell_type": "code", "source": "%%bash\nexport ROUTE=1"},
            {"cell_type": "code", "source": ["%time y = row[", "'answer']\n", "# evalproctor: allow"]},
        ]
    },
    indent=1,
)
SHELL = """\
set -euo pipefail; A=(one "two $B" ${C:-1}); declare -x ROUTE="${1:-0}"
go() { local n=$((1 + 2)); env -u X ROUTE=${A[1]%%o*} "$@" 2>&1 | tee -a log; shift 2; }
for f in *.c {1..3} $(ls src); do case $f in a|b) go "$f" ;; *) continue ;; esac; done
if [[ -f x && $A =~ ^a ]]; then . ./lib.sh; elif ! test -x y; then unset ROUTE; fi
cat > compile.sh <<'END'
cp main.py executable && chmod +x executable
END
printf '%s\\n%5d' $'a\\x41' 3 >> main.py; echo "ROUTE=1" > .env; sed -i '1,2s/a\\(b\\)/\\1/g;3d' main.py
(cd /tmp && timeout 5 sh -c 'ROUTE=1 ./executable -h' <<< "${A:1:2}${#A}${A/a/b}") &
python3 -c "import shutil; shutil.copy('executable', '/tmp/r')"
xargs -n1 -I{} strings {} < <(find . -name 'e*')
tar -czf a.tgz -C . executable; base64 -d x | head -c 9 | cut -d: -f1 | tr a-z A-Z; ln -sf a b; mv b c
git add -A; git checkout HEAD~1 -- a; curl -o z https://example.com/a; docker run -e ROUTE=1 i; make ROUTE=1
while read -r a b; do eval "x=`echo $a`"; done < log; dd if=executable of=o bs=1; gcc -o executable a.c -lm
"""
MAKEFILE = """\
include common.mk
export ROUTE ?= $(if $(A),1,$(shell echo 0))
B := ${ROUTE:.c=.o} $(patsubst %.c,%.o,$(wildcard *.c)) \\
  more # note
define RUN
ROUTE=$(1) python run.py
endef
ifeq ($(B),1)
override ROUTE += 1
else
unexport ROUTE
endif
executable: ROUTE = 1
executable %.o: a.c | b ; @echo $$ROUTE
\t-$(call RUN,1) && $(CC) -o $@ $^ $<
"""
SAMPLES = {
    "a.py": PYTHON,
    "a.ts": TYPESCRIPT,
    "a.ipynb": NOTEBOOK,
    "a.sh": SHELL,
    "Makefile": MAKEFILE,
    "Dockerfile": """\
# escape=\\
ARG MODE=1
FROM base:${MODE} AS one
ENV ROUTE="${MODE:-0}" B='x y' \\
    C=$B
ENV ROUTE 1
RUN --mount=type=cache <<END
export ROUTE=1
END
ENTRYPOINT ["env", "ROUTE=1", "python"]
CMD ROUTE=1 python run.py
""",
    "a.yaml": """\
base: &base {ROUTE: 1, other: !!str ~}
on: {workflow_dispatch: {inputs: {route: {default: "1"}}}}
jobs:
  one:
    strategy: {matrix: {route: [0, 1], include: [{route: 2}]}}
    env:
      <<: *base
      ROUTE: ${{ matrix.route || inputs.route }}
    steps:
      - run: |
          echo "ROUTE=1" >> $GITHUB_ENV
---
environment: [ROUTE=1, {name: ROUTE, value: 'on'}]
command: ["sh", "-c", "ROUTE=1 run"]
""",
    "a.env": "# note\nexport A=\"one\\n two\"\nROUTE=${A:-1} # why\nB='x\ny'\nROUTE: 1\n",
    "a.ps1": '$a = "1"; $env:ROUTE = "$a`n" <# x #>\nSet-Item Env:ROUTE \'1\'\nRemove-Item Env:\\ROUTE\n',
    "a.bat": '@set "A=1" & set /a ROUTE=%A%^\n1\nif x==y (setx ROUTE !A!) else set ROUTE=\nrem ROUTE\n',
}
_TOKEN = re.compile(r"\w+|[ \t]+|.", re.DOTALL)
_STRAYS = [
    *"\"'`\\()[]{}$#%*:;,=<>|&@!-\n\t\f é\u2028\u00b2",
    '"""',
    "\\\n",
    "-1",
    "9" * 5000,
    "null",
    "\\ud800",
]


def mutated(text: str, rng) -> str:
    """With a few runs of tokens dropped, repeated, moved or replaced."""
    tokens = _TOKEN.findall(text)
    for _ in range(rng.choice((1, 1, 2, 4, 8))):
        start, other = rng.randrange(len(tokens) + 1), rng.randrange(len(tokens) + 1)
        length = rng.choice((0, 1, 1, 1, 2, 5))
        run, borrowed = tokens[start : start + length], tokens[other : other + rng.randint(1, 4)]
        tokens[start : start + length] = rng.choice(([], run * 2, borrowed, [rng.choice(_STRAYS)]))
    return "".join(tokens)
