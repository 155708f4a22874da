# From the top of the checkout: docker build -f deploy/Dockerfile -t heddle .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -pgo=cmd/heddle/release.pgo -trimpath -ldflags=-w -o /heddle ./cmd/heddle

# Alpine brings the authorities that connectors trust, and wget for the health check.
FROM alpine:3.22
RUN addgroup -S -g 30303 heddle && adduser -S -u 30303 -G heddle -h /var/lib/heddle heddle && chmod 700 /var/lib/heddle
COPY --from=build /heddle /usr/local/bin/heddle
USER 30303:30303
# The data is in heddle-data there, which is every command's default.
WORKDIR /var/lib/heddle
VOLUME /var/lib/heddle
# These are beyond loopback, so the server does not start until a role has a password.
ENV HEDDLE_LISTEN=0.0.0.0:30303 HEDDLE_HTTP=0.0.0.0:30380
EXPOSE 30303 30380
HEALTHCHECK --interval=5s --timeout=3s --start-period=1m CMD ["wget", "-q", "-Y", "off", "-O", "/dev/null", "http://127.0.0.1:30380/readyz"]
ENTRYPOINT ["heddle"]
CMD ["serve"]
