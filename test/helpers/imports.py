import subprocess
import sys


def loaded_by(module):
    """The names of all the modules that importing this one loads, in a new interpreter."""
    script = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
