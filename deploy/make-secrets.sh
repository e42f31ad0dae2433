#!/bin/sh
# Make the private certificate, passwords and folders that compose.yaml needs, beside this script.
# Arguments are further host names for the certificate. Git ignores all that is written.
set -eu
cd "$(dirname "$0")"
if [ -e .env ] || [ -e secrets ]; then
    echo "The secrets exist already. Remove .env and secrets/ to make new ones." >&2
    exit 2
fi
names="DNS:localhost,IP:127.0.0.1"
for host in prefect scheduler store "$@"; do names="$names,DNS:$host"; done

umask 077
mkdir -p secrets state/prefect state/store state/data state/runs
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 \
    -subj /CN=pose-core -addext "subjectAltName=$names" \
    -addext keyUsage=critical,digitalSignature,keyCertSign \
    -keyout secrets/cluster.key -out secrets/cluster.pem
cat > .env <<END
OWNER=$(id -u):$(id -g)
S3_KEY=$(openssl rand -hex 10)
S3_SECRET=$(openssl rand -hex 20)
PREFECT_LOGIN=admin:$(openssl rand -hex 20)
END
