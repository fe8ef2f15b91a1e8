# One image for Dagster's webserver, its daemon and both kinds of worker. It has not been built or run yet.
FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends git libegl1 libgl1 libgl1-mesa-dri libgomp1 \
    && rm -rf /var/lib/apt/lists/*
COPY . /src
RUN pip install --no-cache-dir "/src[cluster]" && useradd --create-home --uid 1000 trimarf
USER 1000
WORKDIR /home/trimarf
# Without `graphics`, NVIDIA's container runtime leaves out EGL, and the views are drawn on the CPU.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics
ENV DAGSTER_HOME=/home/trimarf/dagster
RUN mkdir dagster && cp /src/resources/deployment/cluster.yaml dagster/dagster.yaml && trimarf fetch --no-objects
CMD ["trimarf", "--help"]
