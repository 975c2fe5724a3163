FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo install --locked --path . --root /out \
 && mkdir -p /out/share/doc/rehook \
 && cp LICENSE-APACHE LICENSE-MIT /out/share/doc/rehook \
 && packaging/list-licences >/out/share/doc/rehook/THIRD-PARTY-LICENSES

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 10001 rehook \
 && useradd --uid 10001 --gid rehook --home-dir /var/lib/rehook --shell /usr/sbin/nologin rehook \
 && install -d -m 700 -o rehook -g rehook /var/lib/rehook
COPY --from=build /out/bin /usr/local/bin
COPY --from=build /out/share /usr/local/share

USER 10001:10001
WORKDIR /var/lib/rehook
VOLUME /var/lib/rehook
ENV REHOOK_LISTEN=0.0.0.0:4700
EXPOSE 4700
# The image has no curl, and bash can open a socket.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["bash", "-c", \
  "exec 3<>/dev/tcp/127.0.0.1/${REHOOK_LISTEN##*:} && printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && test $status = 200"]
ENTRYPOINT ["rehook"]
CMD ["serve"]
