"""What can be checked without a container engine, an init system or Kubernetes."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from foveate.deployments import cli
from foveate.deployments.service.config import Config

FOLDER = Path(__file__).parents[2] / "deployments"


def check(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_prometheus_accepts_its_configuration_and_scrapes_the_service_port(monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "x")
    monkeypatch.setenv("FOVEATE_TOKEN", "x" * 16)
    port = Config.read(FOLDER / "docker/foveate.yaml").settings.http.port
    assert f"foveate:{port}" in (FOLDER / "docker/prometheus.yml").read_text()
    check("promtool", "check", "config", "--syntax-only", FOLDER / "docker/prometheus.yml")


def test_systemd_accepts_the_unit(tmp_path):
    unit = (FOLDER / "systemd/foveate.service").read_text()
    (tmp_path / "foveate.service").write_text(unit.replace("/opt/foveate", sys.prefix))
    done = check("systemd-analyze", "verify", "--man=no", tmp_path / "foveate.service")
    assert "foveate.service" not in done.stderr


def test_the_ray_job_runs_a_command_that_exists():
    job = yaml.safe_load((FOLDER / "kuberay/rayjob.yaml").read_text())
    _, name, *arguments = shlex.split(job["spec"]["entrypoint"])
    options = cli.foveate.get_command(None, name).make_context(name, arguments).params
    assert options["address"] == "auto"
