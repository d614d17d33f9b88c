# Untested: no Docker engine has built this. Build it from the project's folder: docker build -f deploy/Dockerfile .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /whet ./cmd/whet

# Gates and harvesters need a shell.
FROM alpine:3.22
RUN adduser -D whet && install -d -o whet -m 700 /data
COPY --from=build /whet /usr/local/bin/whet
USER whet
ENV WHET_DIR=/data
VOLUME /data
EXPOSE 7477
ENTRYPOINT ["whet"]
CMD ["serve", "--listen", ":7477"]
