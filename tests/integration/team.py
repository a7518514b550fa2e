"""What a team shares: an S3-compatible store, an MLflow server, and a ZenML server that asks for a login."""

import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from integration.services import answers, free_port, program, python, serving

BUCKET = "team"
KEY, SECRET = "test-key", "test-secret"


def s3_client(variables):
    credentials = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET, "region_name": "us-east-1"}
    return boto3.client("s3", endpoint_url=variables["AWS_ENDPOINT_URL"], **credentials)


@contextmanager
def s3_server(folder):
    """Yields the variables that lead to it."""
    ports = {
        f"{part}.port{grpc}": free_port() for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
    }
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    client = s3_client(variables)

    def takes_a_file():
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=BUCKET)
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket=BUCKET, Key="probe", Body=bytes(100_000))

    command = [program("weed"), "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-volume.minFreeSpace=100MiB"]
    with serving(folder, [*command, *(f"-{name}={port}" for name, port in ports.items())], takes_a_file, variables):
        yield variables


@contextmanager
def mlflow_server(folder, s3):
    """Yields its address. It keeps models in the bucket, and hands them out itself."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += ["--backend-store-uri=sqlite:///mlflow.db", f"--artifacts-destination=s3://{BUCKET}/mlflow"]
    variables = s3 | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving(folder, command, lambda: answers(f"{url}/health"), variables):
        yield url


@contextmanager
def zenml_server(folder):
    """Yields the variables that log a client in."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    variables = {"ZENML_CONFIG_PATH": str(folder / "store"), "ZENML_SERVER_AUTO_ACTIVATE": "true"}
    account = "Client().create_service_account('tests')\nprint(Client().create_api_key('tests', 'key').key)"
    key = python(account, variables).split()[-1]
    command = [Path(sys.executable).with_name("uvicorn"), "zenml.zen_server.zen_server_api:app"]
    command += ["--host=127.0.0.1", f"--port={port}", "--timeout-keep-alive=600"]
    with serving(folder, command, lambda: answers(f"{url}/health"), variables | {"ZENML_SERVER": "true"}):
        yield {"ZENML_STORE_URL": url, "ZENML_STORE_API_KEY": key}


def register_stack(name, components, env):
    """`components` maps each kind to its flavor and configuration."""
    code = f"""
from gistline.launch.stack import register_cron_flavor
register_cron_flavor(client := Client())
parts = {components!r}
made = {{kind: client.create_stack_component({name!r}, one[0], kind, one[1]).id for kind, one in parts.items()}}
client.create_stack({name!r}, made)
"""
    python(code, env)
