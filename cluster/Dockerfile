# From the repository's root: docker build --file cluster/Dockerfile --tag mitr .
# Both images must be the same release of Debian, or of a system like it, since the binary links its Z3.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends libz3-dev pkg-config
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin mitr

FROM ${BASE_IMAGE}
# curl is for the health check and for Kubernetes' API, and the certificates are for the OpenTimestamps calendars.
# A new volume takes its owner from the folder that it covers.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl libz3-4 \
    && rm -rf /var/lib/apt/lists \
    && install -d -o 10001 -g 10001 -m 700 /node /archive /cluster /cluster/n1 /cluster/n2 /cluster/n3
COPY --from=build /source/target/release/mitr /usr/local/bin/mitr
COPY --chown=10001:10001 cluster/admin.sh /usr/local/bin/mitr-admin
COPY --chown=10001:10001 cluster/pod.sh /usr/local/bin/mitr-pod
COPY --chown=10001:10001 cluster/replace.sh /usr/local/lib/mitr/replace.sh
COPY --chown=10001:10001 cluster/policy.yaml /etc/mitr-policy.yaml
USER 10001:10001
EXPOSE 7400 7500
ENTRYPOINT ["mitr"]
