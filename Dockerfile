# Targets: cpu (the default), gpu and trainer. See docs/deployment.md.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS wheel
WORKDIR /src
COPY pyproject.toml README.md constraints-dev.txt ./
COPY edge edge
COPY trainer trainer
COPY firmware_cfg firmware_cfg
RUN python -m venv /opt/radaredge \
    && /opt/radaredge/bin/pip wheel --no-cache-dir --no-deps --wheel-dir /wheels .

FROM wheel AS cpu-packages
RUN /opt/radaredge/bin/pip install --no-cache-dir /wheels/*.whl

# CUDA and cuDNN come as wheels; the host supplies only the driver.
FROM cpu-packages AS gpu-packages
RUN /opt/radaredge/bin/pip install --no-cache-dir "$(echo /wheels/*.whl)[gpu]"

FROM cpu-packages AS trainer-packages
RUN /opt/radaredge/bin/pip install --no-cache-dir -c constraints-dev.txt "$(echo /wheels/*.whl)[train,sar]"

FROM ${BASE} AS runtime
RUN groupadd --gid 10001 radaredge \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/radaredge radaredge \
    && install -d -o radaredge -g radaredge /etc/radaredge/keys /var/lib/radaredge /var/lib/radaredge/models
COPY deploy/docker/healthcheck.py /usr/local/lib/healthcheck.py
ENV PATH=/opt/radaredge/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /var/lib/radaredge
USER 10001:10001
EXPOSE 5555 5556 8060
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["python", "/usr/local/lib/healthcheck.py"]
ENTRYPOINT ["radaredge"]
CMD ["run", "-c", "/etc/radaredge/site.yaml"]

FROM runtime AS trainer
USER 0
# rasterio's wheel links to libexpat, which the slim image lacks.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/*
USER 10001:10001
COPY --from=trainer-packages /opt/radaredge /opt/radaredge
HEALTHCHECK NONE
CMD ["--help"]

FROM runtime AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=gpu-packages /opt/radaredge /opt/radaredge

FROM runtime AS cpu
COPY --from=cpu-packages /opt/radaredge /opt/radaredge
