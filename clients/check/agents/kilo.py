"""Kilo Code's CLI, a fork of OpenCode 1."""

from .opencode import OpenCode1


class Kilo(OpenCode1):
    package = "@kilocode/cli"
    agent = "kilo"
    resumes_as = None
    program = "kilo"
