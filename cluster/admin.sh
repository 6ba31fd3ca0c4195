#!/bin/sh
# The `admin` service of docker-compose.yml. It runs a `mitr` command as the administrator, or `replace SERVICE`.
set -eu
umask 077

# `mitr init` writes the token last, and refuses folders that are in use.
[ -e /cluster/admin.token ] || mitr init /cluster --policy /etc/mitr-policy.yaml --host n1 n2 n3 >&2
[ $# -gt 0 ] || exit 0

MITR_TOKEN=$(cat /cluster/admin.token)
export MITR_TOKEN MITR_CA=/cluster/ca.pem
[ "$1" = replace ] || exec mitr "$@"

. /usr/local/lib/mitr/replace.sh
case ${2-} in
n[1-9] | n[1-9][0-9]) volume=/cluster/$2 ;;
*) fail "name the service that lost its volume, such as: replace n3" ;;
esac
[ -d "$volume" ] || fail "the volume of $2 is not mounted at $volume"
[ -z "$(ls -A -I lost+found "$volume")" ] || fail "the volume of $2 is not empty; delete it if its node is beyond repair"

# The new node's name may be that of another service's volume, so its folder is written apart from those.
rm -rf /cluster/adding
mkdir /cluster/adding
for file in ca.pem ca.key cluster.key template.toml; do cat "/cluster/$file" >"/cluster/adding/$file"; done
trap 'rm -rf /cluster/adding' EXIT
name=$(replace_member /cluster/adding "$2")
# The service is being restarted all the while, and starts for good once node.toml is there.
mv "/cluster/adding/$name/node.toml" /cluster/adding/node.toml
mv "/cluster/adding/$name"/* "$volume"
sync -f "$volume"
mv /cluster/adding/node.toml "$volume/node.toml.new"
sync "$volume/node.toml.new"
mv "$volume/node.toml.new" "$volume/node.toml"
sync "$volume"
echo "$2 now runs the node $name. It votes once it has caught up."
