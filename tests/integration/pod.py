"""Runs `python -m MODULE ARGUMENTS` as a pod would, making up for the three things that a container brings."""

import os
import runpy
import socket
import sys

from gistline_core.training import resources

resources.check_resources = lambda step, asked: None  # its GPUs: the step finds none, and uses the CPU
socket.gethostname = lambda: os.environ["HOSTNAME"]  # its name

from zenml.entrypoints.base_entrypoint_configuration import BaseEntrypointConfiguration  # noqa: E402

BaseEntrypointConfiguration.prepare_code_environment = lambda self: None  # its /app: the code is installed already

del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
