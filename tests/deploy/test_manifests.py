"""docker-compose.yml and the Kubernetes manifests, as their own tools read them."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from itemstream.cli.main import options_of
from itemstream.settings.fields import settings_of
from itemstream.settings.flags import read_flags
from itemstream.settings.loading import load
from tests.support.programs import require

ROOT = Path(__file__).parents[2]
IMAGE_VARIABLES = dict(re.findall(r"(ITEMSTREAM_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def options_in_container(arguments, variables):
    """Load settings as the command would in the image, and allow no variable that it ignores."""
    command, *flags = arguments
    model = options_of(command)
    settings = settings_of(model)
    assert variables.keys() <= {setting.variable for setting in settings}
    given = read_flags(settings, flags, command, "")
    options = load(model, given, IMAGE_VARIABLES | variables, set)
    return SimpleNamespace(**options.flat(), groups=options)


@pytest.fixture(scope="module")
def services():
    command = [require("docker-compose"), "--file", ROOT / "docker-compose.yml", "config"]
    return json.loads(output_of(*command, "--format", "json"))["services"]


def test_compose_pins_its_images_and_publishes_only_on_loopback(services):
    assert services.keys() == {"kafka", "shop", "itemstream", "prometheus", "grafana"}
    for service in services.values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_compose_mounts_folders_that_exist_and_only_to_read(services):
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    binds = [volume for volume in volumes if volume["type"] == "bind"]
    assert len(binds) == 3
    assert all(Path(bind["source"]).is_dir() and bind["read_only"] for bind in binds)


def test_composes_services_take_their_settings_and_find_each_other(services):
    shop, service = (
        options_in_container(services[name]["command"] or ["serve"], services[name]["environment"])
        for name in ("shop", "itemstream")
    )
    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert shop.bootstrap_servers == service.bootstrap_servers
    assert f"CONTAINERS://{service.bootstrap_servers}" in advertised.split(",")

    (job,) = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())[
        "scrape_configs"
    ]
    assert job["static_configs"] == [{"targets": [f"itemstream:{service.http_port}"]}]
    assert [volume["target"] for volume in services["itemstream"]["volumes"]] == [
        str(service.state_dir)
    ]


def built(folder):
    documents = yaml.safe_load_all(output_of(require("kustomize"), "build", folder))
    return {document["kind"]: document for document in documents}


def test_kubernetes_objects_refer_to_each_other():
    objects = built(ROOT / "deploy/kubernetes")
    template = objects["Deployment"]["spec"]["template"]
    (container,) = template["spec"]["containers"]
    labels = template["metadata"]["labels"]
    assert objects["Service"]["spec"]["selector"] == labels
    assert objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert (
        container["envFrom"][0]["configMapRef"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    )
    assert {mount["name"] for mount in container["volumeMounts"]} == {
        volume["name"] for volume in template["spec"]["volumes"]
    }
    assert "Secret" not in objects


@pytest.mark.parametrize("with_sasl", [False, True])
def test_a_pod_takes_its_settings_and_its_secrets(tmp_path, with_sasl):
    folder = shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "kubernetes")
    settings = folder / "settings.env"
    if with_sasl:
        settings.write_text(settings.read_text().replace("#ITEMSTREAM_", "ITEMSTREAM_"))
    objects = built(folder)
    (container,) = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    for key in ("http-token", "sasl-password", "ca.pem"):
        (tmp_path / key).write_text(f"the-contents-of-{key}\n")
    variables = {
        name: value.replace(mounts["secrets"], str(tmp_path))
        for name, value in objects["ConfigMap"]["data"].items()
    } | {
        variable["name"]: variable["value"].replace("$(POD_IP)", "127.0.0.1")
        for variable in container["env"]
        if "value" in variable
    }

    options = options_in_container(container["args"], variables)

    assert options.http_token.get_secret_value() == "the-contents-of-http-token"
    assert options.groups.stream.kafka.protocol == ("SASL_SSL" if with_sasl else "PLAINTEXT")
    assert options.http_url == f"http://127.0.0.1:{options.http_port}"
    assert container["ports"] == [{"name": "http", "containerPort": options.http_port}]
    assert str(options.state_dir) == mounts["state"]
