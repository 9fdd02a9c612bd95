ARG PYTHON_IMAGE=python:3.11.13-slim-bookworm
FROM ${PYTHON_IMAGE}

RUN (command -v git || (apt-get update && apt-get install -y --no-install-recommends git)) \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home patchgate \
 && install -d -o patchgate /data \
 && python3 -m venv /opt/patchgate \
 && /opt/patchgate/bin/pip install --no-cache-dir uv==0.13.15
ENV VIRTUAL_ENV=/opt/patchgate PATH=/opt/patchgate/bin:$PATH UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1

# Dependencies first, so that a change to the source does not install them again.
COPY pyproject.toml constraints.txt /source/
RUN uv pip install --constraints /source/constraints.txt --requirements /source/pyproject.toml
COPY . /source
RUN uv pip install --no-deps /source

USER patchgate
ENTRYPOINT ["patchgate"]
