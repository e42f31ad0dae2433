"""Scheduled runs that really fire, from a folder that has a flows.py of its own."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from PIL import Image, ImageOps

pytestmark = pytest.mark.slow

DEPLOY = Path(__file__).parents[2] / "deploy"


def runs(desk, deployment, *states):
    return desk.ask_prefect(
        "flow_runs",
        deployments={"name": {"any_": [deployment]}},
        flow_runs={"state": {"type": {"any_": states}}},
        sort="START_TIME_ASC",
    )


def test_served_runs_take_turns_see_changes_and_fail_on_a_drop(desk, undisturbed):
    shutil.copytree(undisturbed.cache, desk.cache)
    options = "--interval", 3, "--out", "nightly", "--baseline", undisturbed.folder / "out"
    server = desk.spawn(
        "pose-core", "serve", *desk.job, *options, PREFECT_RUNNER_POLL_FREQUENCY="1"
    )
    [first, *_] = desk.wait_until(lambda: runs(desk, "tiny-default", "COMPLETED"), server)
    [folder] = (desk.folder / "nightly").glob(f"*{first['id'][-8:]}")
    assert desk.poses(folder) == undisturbed.poses()
    artifacts = desk.ask_prefect("artifacts", flow_runs={"id": {"any_": [first["id"]]}})
    published = {artifact["key"]: artifact["data"] for artifact in artifacts}
    assert published["progress"] == 100
    assert f"{desk.summary(folder)['pcp']['loopy']:.1f}" in published["detection-rates"]

    for name in "10.png", "11.png", "12.png":
        ImageOps.flip(Image.open(desk.dataset / name)).save(desk.folder / name)
        (desk.folder / name).replace(desk.dataset / name)
    [failed, *_] = desk.wait_until(lambda: runs(desk, "tiny-default", "FAILED"), server)
    assert "under the baseline" in failed["state"]["message"]
    [folder] = (desk.folder / "nightly").glob(f"*{failed['id'][-8:]}")
    assert 1 <= desk.summary(folder)["computed"]["solve"] <= 3
    ended = runs(desk, "tiny-default", "COMPLETED", "FAILED")
    assert all(a["end_time"] <= b["start_time"] for a, b in pairwise(ended))

    desk.wait_until(lambda: runs(desk, "tiny-default", "RUNNING"), server)
    server.terminate()
    desk.wait_until(lambda: not desk.processes(), seconds=5)
    assert not runs(desk, "tiny-default", "RUNNING")


def test_the_deployment_file_runs_on_a_work_pool(desk, undisturbed):
    shutil.copytree(undisturbed.cache, desk.cache)
    project = yaml.safe_load((DEPLOY / "prefect.yaml").read_text())
    [deployment] = project["deployments"]
    deployment["schedules"] = [{"interval": 5}]
    deployment["parameters"]["job"] |= {"dataset": "../tiny", "config": "../cheap.toml"}
    folder = desk.folder / "runs"
    folder.mkdir()
    (folder / "prefect.yaml").write_text(json.dumps(project))

    options = "--pool", "pose-core", "--type", "process", "--limit", 1, "--install-policy", "never"
    worker = desk.spawn("prefect", "worker", "start", *options, PREFECT_WORKER_QUERY_SECONDS="1")
    desk.wait_until(lambda: desk.ask_prefect("work_pools"), worker)
    command = "prefect", "--no-prompt", "deploy", "--all"
    desk.finish(desk.spawn(*command, cwd=folder, POSE_CORE_RUNS=str(folder)))
    [run, *_] = desk.wait_until(
        lambda: runs(desk, "nightly", "COMPLETED", "FAILED", "CRASHED"), worker
    )
    assert run["state_type"] == "COMPLETED", worker.log.read_text()
    assert desk.poses(next(folder.glob(f"*{run['id'][-8:]}"))) == undisturbed.poses()


def test_compose_publishes_on_loopback_alone_and_holds_no_secret():
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    for service in compose["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for name, value in service["environment"].items():
            assert "http://" not in value and "tcp://" not in value
            assert value.startswith("${") or not ("ACCESS_KEY" in name or "AUTH" in name)
