"""An install, and not the checkout, runs the flow."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The sources as they are now, committed to a repository of their own."""
    folder = tmp_path / "repository"
    for name in ("seqmine", "flows", "tasks", "tests", "benchmarks"):
        ignore = shutil.ignore_patterns("__pycache__", "work")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        call("git", *arguments, cwd=folder)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_runs_the_flow_from_another_folder(prefect_server, repository, shop, tmp_path, way):
    if way == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", repository)
    package = next((tmp_path / "dist").glob("*.whl")) if way == "wheel" else f"git+{repository.as_uri()}"

    # The new environment sees this one's libraries, but not its editable install, which needs a .pth file.
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    alone = ["--no-deps", "--ignore-installed"]
    call(home / "bin/python", "-m", "pip", "install", *alone, package, cwd=home, env=environment)
    assert {path.name.split("-")[0] for path in packages.iterdir() if path.is_dir()} == {"seqmine"}

    def files(folder):
        found = (
            Path(parent, name) for parent, _, names in os.walk(folder, followlinks=True) for name in names
        )
        return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}

    assert files(packages / "seqmine") == files(repository / "seqmine")
    # Compiling again would take a minute, and is not what is tested here.
    for compiled in (ROOT / "seqmine").rglob("*.nb[ic]"):
        target = packages / compiled.relative_to(ROOT)
        if target.parent.exists():
            shutil.copy(compiled, target)
    printed = call(
        home / "bin/seqmine", "run", shop, "--min-count", 30, "--json", cwd=shop.parent, env=environment
    )
    assert json.loads(printed)["customers"] == 60
    assert "tent" in (shop.parent / "reports/patterns/latest/index.html").read_text(encoding="utf-8")
