# The server and the command line, on the conda-forge stack of deploy/environment.yml.
ARG BUILD_IMAGE=docker.io/mambaorg/micromamba:2.9.0
ARG RUNTIME_IMAGE=docker.io/library/debian:12-slim

FROM ${BUILD_IMAGE} AS build
USER root
COPY deploy/environment.yml /source/deploy/
# Behind a proxy that re-signs TLS, pass its authority: --secret id=ca,src=FILE.
RUN --mount=type=secret,id=ca \
    if [ -s /run/secrets/ca ]; then export MAMBA_SSL_VERIFY=/run/secrets/ca; fi && \
    micromamba create --yes --quiet --prefix /stack --file /source/deploy/environment.yml && \
    micromamba clean --all --yes --quiet
ENV PATH=/stack/bin:$PATH CMAKE_PREFIX_PATH=/stack CC=gcc CXX=g++ CCACHE_DIR=/ccache
COPY . /source
# The runtime layer gets only the libraries that the two programs load, with GCC 16's libstdc++.
RUN --mount=type=cache,target=/ccache \
    cmake -S /source -B /build -G Ninja -Wno-author -DCMAKE_INSTALL_RPATH='$ORIGIN/../lib' && \
    cmake --build /build --parallel "$(nproc)" --target tensorops-server tensorops-cli && \
    cmake --install /build --component runtime --strip --prefix /opt/tensorops && \
    mkdir /opt/tensorops/lib && \
    ldd /build/bin/* | grep -o '/stack/[^ ]*' | sort -u | xargs cp -t /opt/tensorops/lib && \
    strip --strip-unneeded /opt/tensorops/lib/*

FROM ${RUNTIME_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home tensorops && \
    install -d -o tensorops -g tensorops -m 700 /var/lib/tensorops /var/lib/tensorops-token
COPY --from=build /opt/tensorops /opt/tensorops
COPY deploy/libstdc++.copyright /opt/tensorops/share/doc/tensorops/
COPY deploy/entrypoint.sh /opt/tensorops/bin/
ENV PATH=/opt/tensorops/bin:$PATH \
    TENSOROPS_SERVER_LISTEN=0.0.0.0:50051 \
    TENSOROPS_SERVER_DATA_DIR=/var/lib/tensorops/data \
    TENSOROPS_SERVER_TOKEN_FILE=/var/lib/tensorops-token/token
USER 10001:10001
VOLUME ["/var/lib/tensorops", "/var/lib/tensorops-token"]
EXPOSE 50051
HEALTHCHECK --interval=10s --start-period=5m CMD ["tensorops", "health"]
ENTRYPOINT ["entrypoint.sh"]
