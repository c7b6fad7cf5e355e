"""Commands for the user to paste."""

import os
import shlex
import subprocess


def trtrepro_command(*words: object) -> str:
    """Quoted for this platform's shell."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["trtrepro", *map(str, words)])
