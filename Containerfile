# gsv with the real shell. compose.yaml has the options that its sandbox needs.
FROM docker.io/library/python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/venv scripts/uv sync --locked --no-dev --no-editable --compile-bytecode \
    --extra local --extra data --extra recall --extra telegram --extra discord --extra slack

FROM docker.io/library/python:3.13-slim
# Agents can run whatever is installed here, so add the programs that yours need.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap bc file fonts-dejavu-core git jq libgomp1 nodejs npm procps unzip xz-utils zip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 user \
    && install -d -o user -g user -m 700 /data
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH GSV_HOME=/data GSV_LISTEN=0.0.0.0:8787
USER user
WORKDIR /home/user
VOLUME /data
EXPOSE 8787
CMD ["gsv", "kernel", "run"]
