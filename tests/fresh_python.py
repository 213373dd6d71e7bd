"""Python subprocesses that run without an activated environment."""

import os
import subprocess
import sys
import textwrap


def run_python(*arguments, cwd=None, status=0, **variables):
    """Run Python with a minimal environment plus `variables`, and assert its exit `status`."""
    environment = {"PATH": os.defpath, "LANG": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
    # These variables may override OpenBLAS's processor detection.
    environment |= {name: os.environ[name] for name in os.environ if name.startswith("OPENBLAS_")}
    process = subprocess.run(
        [sys.executable, *arguments],
        env=environment | variables,
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=False,
    )
    assert process.returncode == status, process.stdout + process.stderr
    return process


def run_code(code, **options):
    return run_python("-c", textwrap.dedent(code), **options)
