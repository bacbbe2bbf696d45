# From the project's root: docker build -f docker/Dockerfile -t costate .

FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /source
# The packages first, so that a change to the code keeps this layer.
COPY Makefile ./
COPY .ci/install .ci/
COPY solver/base/version.h solver/base/
RUN make setup
COPY . .
RUN make deb

FROM debian:12-slim
COPY --from=build /source/build/costate_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/costate_*.deb ca-certificates curl \
    && rm -r /tmp/costate_*.deb /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home costate \
    && install -d -o costate -g costate -m 700 /data
COPY docker/entrypoint.sh /usr/local/bin/

# The health check uses the socket, which stays the same whatever the port and TLS are.
ENV COSTATE_LISTEN=0.0.0.0:8080 \
    COSTATE_SOCKET=/tmp/costate.sock \
    COSTATE_DB=/data/costate.db \
    COSTATE_TOKEN_FILE=/data/token
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s \
    CMD ["sh", "-c", "curl -fsS --unix-socket \"$COSTATE_SOCKET\" http://localhost/healthz"]
ENTRYPOINT ["entrypoint.sh"]
