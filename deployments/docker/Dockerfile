# From the repository's root: docker build -f deployments/docker/Dockerfile -t foveate .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY stream stream
COPY operators operators
COPY deployments deployments
ARG EXTRAS=""
RUN UV_PROJECT_ENVIRONMENT=/opt/foveate \
    uv sync --frozen --no-dev --no-editable --compile-bytecode $EXTRAS

FROM python:3.11-slim
# GDAL's wheel links against libexpat, and KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home foveate \
    && install -d -o foveate /data
COPY --from=build /opt/foveate /opt/foveate
ENV PATH=/opt/foveate/bin:$PATH NUMBA_CACHE_DIR=/data/.kernels
USER 1000
WORKDIR /data
ENTRYPOINT ["foveate"]
CMD ["run", "/etc/foveate/foveate.yaml"]
