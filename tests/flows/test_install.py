"""The package as users install it, run outside the checkout beside a flows.py of their own."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def source(tmp_path):
    """A git repository of what would be committed."""
    source = tmp_path / "source"
    for package in "pose_core", "data_catalog", "flows":
        shutil.copytree(CHECKOUT / package, source / package, ignore=lambda *_: ["__pycache__"])
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(CHECKOUT / name, source)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in ["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Test"]:
        subprocess.run(["git", "-C", source, *command], check=True, capture_output=True)
    return source


def install(desk, requirement):
    """Install into a new environment that borrows this one's libraries, to need no network."""
    home = desk.folder / "venv"
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    options = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    desk.finish(desk.spawn(home / "bin/python", "-m", "pip", "install", *options, requirement))
    desk.environment["PATH"] = f"{home / 'bin'}:{desk.environment['PATH']}"
    return packages


def packaged(folder):
    files = (
        path
        for package in ("pose_core", "data_catalog", "flows")
        for path in (folder / package).rglob("*")
    )
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_holds_every_file_and_runs(way, source, desk, undisturbed):
    if way == "wheel":
        desk.finish(desk.spawn(sys.executable, "-m", "build", "--wheel", "--no-isolation", source))
    requirement = next(source.glob("dist/*.whl")) if way == "wheel" else f"git+{source.as_uri()}"
    assert packaged(install(desk, requirement)) == packaged(source)
    shutil.rmtree(source)
    shutil.copytree(undisturbed.cache, desk.cache)
    desk.run("--workers", 1)
    assert desk.poses() == undisturbed.poses()
