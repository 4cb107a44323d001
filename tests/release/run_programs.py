"""Runs many command lines in one process, so that the imports are paid for once.

Standard input is a JSON list of command lines, each of which starts with a module or a script. Standard output is a
JSON list of their exit statuses and outputs.
"""

import contextlib
import io
import json
import runpy
import sys


def run(program, *arguments):
    sys.argv = [program, *arguments]
    stdout, stderr, status = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            if program.endswith(".py"):
                runpy.run_path(program, run_name="__main__")
            else:
                runpy.run_module(program, run_name="__main__")
        except SystemExit as stop:
            status = stop.code or 0
    return {"status": status, "stdout": stdout.getvalue(), "stderr": stderr.getvalue()}


if __name__ == "__main__":
    print(json.dumps([run(*command_line) for command_line in json.load(sys.stdin)]))
