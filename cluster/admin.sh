#!/bin/sh
# The `admin` service of docker-compose.yml.
set -eu

# `mitr init` writes the token last, and refuses folders that are in use.
[ -e /cluster/admin.token ] || mitr init /cluster --policy /etc/mitr-policy.yaml --host n1 n2 n3 >&2

if [ $# -gt 0 ]; then
    MITR_TOKEN=$(cat /cluster/admin.token) MITR_CA=/cluster/ca.pem exec mitr "$@"
fi
