# Untested: no container engine has built this file yet.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/sluice ./cmd/sluice && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/sluice /usr/local/bin/sluice
COPY --from=build --chown=65532:65532 /out/data /var/lib/sluice
USER 65532:65532
WORKDIR /var/lib/sluice
VOLUME /var/lib/sluice
# Open ports need SLUICE_ADVERTISE, and either SLUICE_AUTH or SLUICE_ALLOW_ANONYMOUS: see docs/operations.md.
ENV PATH=/usr/local/bin SLUICE_DATA_DIR=/var/lib/sluice SLUICE_LISTEN=0.0.0.0:9092 SLUICE_ADMIN=0.0.0.0:9644
EXPOSE 9092 9644 9744
ENTRYPOINT ["sluice"]
CMD ["serve"]
