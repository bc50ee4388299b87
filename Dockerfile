# Any image with Python 3.11 or later and its venv module will do.
ARG BASE_IMAGE=python:3.11-slim-bookworm

# Usher alone, laid out for the environment below. The build tools stay in this stage.
FROM ${BASE_IMAGE} AS package
RUN python3 -m venv /opt/usher && /opt/usher/bin/pip install --no-cache-dir 'hatchling>=1.27,<2'
COPY pyproject.toml README.md /src/
COPY operator /src/operator
RUN /opt/usher/bin/pip install --no-cache-dir --no-build-isolation --no-deps --no-warn-script-location --root /package /src

FROM ${BASE_IMAGE}
COPY requirements.txt /opt/usher/
# pip compiles the bytecode now, which a read-only root could not keep later.
RUN python3 -m venv /opt/usher \
 && /opt/usher/bin/pip install --no-cache-dir --no-deps --requirement /opt/usher/requirements.txt \
 && /opt/usher/bin/pip uninstall --yes pip setuptools
ENV PATH=/opt/usher/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["usher"]
# Last, so that a change to the source rebuilds only this layer.
COPY --from=package /package/opt/usher /opt/usher
