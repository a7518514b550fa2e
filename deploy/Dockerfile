# An image that serves one exported model on the CPU. From the root of the repository:
#
#   python run.py models export summarize exported
#   docker build --file deploy/Dockerfile --tag summarize .
#   docker run --publish 127.0.0.1:5001:5001 --env GISTLINE_SERVE_TOKEN summarize

FROM python:3.11-slim AS build
# A page or a folder of PyTorch's wheels. Those on PyPI bring gigabytes of CUDA.
ARG TORCH_WHEELS=https://download.pytorch.org/whl/cpu/torch/
# The server's user cannot write bytecode beside the libraries, so it would compile them at every start.
ARG UV_COMPILE_BYTECODE=1
ENV UV_PYTHON=/opt/gistline/bin/python UV_CONSTRAINT=/src/constraints.txt
WORKDIR /src

COPY constraints.txt deploy/requirements.txt ./
RUN python -m venv /opt/tools && /opt/tools/bin/pip install --constraint constraints.txt uv
RUN python -m venv --without-pip /opt/gistline
RUN /opt/tools/bin/uv pip install --no-index --find-links "$TORCH_WHEELS" --no-deps torch
RUN /opt/tools/bin/uv pip install --requirements requirements.txt

COPY pyproject.toml README.md LICENSE ./
COPY gistline gistline
COPY gistline_core gistline_core
COPY configs configs
RUN /opt/tools/bin/uv pip install --no-deps .

FROM python:3.11-slim
ARG MODEL=exported
ARG UID=10001
ENV PATH=/opt/gistline/bin:$PATH HOME=/home/gistline USER=gistline
# The home holds the model's conversion for CTranslate2. /records is a place for --record.
RUN install --directory --owner "$UID" --mode 700 /home/gistline /records
COPY --from=build /opt/gistline /opt/gistline
COPY --chown=$UID $MODEL /model
USER $UID
WORKDIR /home/gistline

EXPOSE 5001
HEALTHCHECK --start-period=3m --timeout=10s CMD ["python", "-c", "import http.client, sys; server = http.client.HTTPConnection('127.0.0.1', 5001); server.request('GET', '/health'); sys.exit(server.getresponse().status != 200)"]
ENTRYPOINT ["gistline", "serve", "/model", "--host", "0.0.0.0"]
