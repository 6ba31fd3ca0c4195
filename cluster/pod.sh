#!/bin/sh
# What the Helm chart's containers run. docs/kubernetes.md describes the objects that it keeps.
#
#   mitr-pod keep          the admin pod: makes the keys if there are none, then waits for commands
#   mitr-pod take          a node's init container: fills an empty volume
#   mitr-pod replace POD   gives a pod that lost its volume a new node
#   mitr-pod COMMAND…      any `mitr` command, as the administrator
set -eu
umask 077
. /usr/local/lib/mitr/replace.sh

account=/var/run/secrets/kubernetes.io/serviceaccount
KEYS="admin.token ca.key ca.pem cluster.key template.toml"

# Takes a method, a path and perhaps a type, and the body on its input. Prints the answer, and returns 1 for a 404.
# The token and the keys pass through pipes and files, since anyone on the machine can read a command's arguments.
api() {
    printf 'Authorization: Bearer %s\n' "$(cat "$account/token")" >"/tmp/header.$$"
    status=$(curl --silent --show-error --max-time 30 --noproxy '*' --cacert "$account/ca.crt" --request "$1" \
        --header "@/tmp/header.$$" --header "Content-Type: application/${3-json}" --data-binary @- \
        --output "/tmp/answer.$$" --write-out '%{http_code}' \
        "https://kubernetes.default.svc/api/v1/namespaces/$NAMESPACE/$2?pretty=true") || status=000
    answer=$(cat "/tmp/answer.$$" 2>/dev/null) || true
    rm -f "/tmp/header.$$" "/tmp/answer.$$"
    case $status in
    2??) printf '%s\n' "$answer" ;;
    404) return 1 ;;
    *) fail "Kubernetes answers $status to $1 $2: $(printf '%s\n' "$answer" | sed -n 's/^ *"reason": "\(.*\)",*$/\1/p')" ;;
    esac
}

# Not in a subshell, so that any failure but a 404 ends the script and never passes for absence.
exists() { api GET "$1" </dev/null >/dev/null; }

# Prints one entry of the object on its input, in base64.
entry() { sed -n "s/^    \"$1\": \"\\([A-Za-z0-9+/=]*\\)\",*\$/\\1/p"; }

# Takes a kind, a name, and the field for the entries, which are on its input.
object() {
    printf '{"apiVersion": "v1", "kind": "%s", "metadata": {"name": "%s", "labels": {' "$1" "$2"
    printf '"app.kubernetes.io/name": "mitr", "app.kubernetes.io/instance": "%s"}}, "%s": {' "$RELEASE" "$3"
    sed '$!s/$/,/'
    printf '}}'
}

host() { echo "$1.$NAME-nodes.$NAMESPACE.svc"; }

pods() {
    number=0
    while [ $number -lt "$REPLICAS" ]; do
        echo "$NAME-$number"
        number=$((number + 1))
    done
}

# Takes the cluster's folder and a node's name. Prints that node's folder, with a certificate for the Service too.
packed() {
    mitr certificate issue "$1" "$2" $(printf ' --host=%s' $CLIENT_HOSTS) >/dev/null
    tar -czf "$1/packed" -C "$1/$2" .
    base64 -w0 "$1/packed"
}

new_folder() {
    folder=$(mktemp -d)
    trap 'rm -r "$folder"' EXIT
}

found() (
    new_folder
    mitr init "$folder" --policy "$POLICY" $INIT_FLAGS --host $(for pod in $(pods); do host "$pod"; done) >"$folder/said"
    sed -n '/--trust/p' "$folder/said"
    number=0
    for pod in $(pods); do
        number=$((number + 1))
        node=$(packed "$folder" "n$number")
        printf '"%s": "%s"\n' "$pod" "$node"
    done >"$folder/folders"
    for file in $KEYS; do printf '"%s": "%s"\n' "$file" "$(base64 -w0 "$folder/$file")"; done >"$folder/keys"
    # A try that broke off may have left folders. No node has taken one, since nodes wait for the ConfigMap.
    api DELETE "secrets/$NAME-folders" </dev/null >/dev/null || true
    object Secret "$NAME-folders" data <"$folder/folders" | api POST secrets >/dev/null
    object Secret "$NAME-keys" data <"$folder/keys" | api POST secrets >/dev/null
)

# Sets `folder` to a copy of what `mitr init` wrote beside the nodes' folders.
fetch_keys() {
    new_folder
    keys=$(api GET "secrets/$NAME-keys" </dev/null) || fail "cannot read the Secret $NAME-keys"
    for file in $KEYS; do printf '%s\n' "$keys" | entry "$file" | base64 -d >"$folder/$file"; done
    MITR_TOKEN=${MITR_TOKEN:-$(cat "$folder/admin.token")}
    MITR_URL=$(for pod in $(pods); do printf 'https://%s:7400,' "$(host "$pod")"; done)
    export MITR_TOKEN MITR_URL MITR_CA="$folder/ca.pem"
}

keep() {
    if ! exists "configmaps/$NAME-ca"; then
        if ! exists "secrets/$NAME-keys"; then found; fi
        (
            fetch_keys
            printf '"ca.pem": "%s"\n' "$(sed 's/$/\\n/' "$folder/ca.pem" | tr -d '\r\n')" |
                object ConfigMap "$NAME-ca" data | api POST configmaps >/dev/null
        )
    fi
    exists "secrets/$NAME-keys" || fail "the Secret $NAME-keys is gone. Put it back: a cluster's keys are made only once"
    echo "The keys are in the Secret $NAME-keys."
    trap 'exit 0' TERM
    while :; do
        sleep 3600 &
        wait $!
    done
}

# A node that came back with its first folder would vote as if it had never seen a call. So a folder
# leaves the Secret before it is used, and only one taker's patch can succeed.
take() {
    [ ! -e /data/node ] || exit 0
    trap 'exit 1' TERM
    echo "This volume is empty, and waits for a node's folder. If it had one, run:" \
        "kubectl exec --namespace $NAMESPACE deploy/$NAME-admin -- mitr-pod replace $POD"
    until exists "configmaps/$NAME-ca" && node=$(api GET "secrets/$NAME-folders" </dev/null | entry "$POD") && [ -n "$node" ]; do
        sleep 2
    done
    rm -rf /data/new
    mkdir /data/new
    printf %s "$node" | base64 -d | tar -xzf - -C /data/new
    sync -f /data/new
    printf '[{"op": "test", "path": "/data/%s", "value": "%s"}, {"op": "remove", "path": "/data/%s"}]' "$POD" "$node" "$POD" |
        api PATCH "secrets/$NAME-folders" json-patch+json >/dev/null
    mv /data/new /data/node
    sync /data
    echo "Took the folder."
}

replace() {
    for pod in $(pods) ""; do [ "$pod" != "$1" ] || break; done
    [ -n "$pod" ] || fail "name the pod that lost its volume, from $NAME-0 to $NAME-$((REPLICAS - 1))"
    fetch_keys
    name=$(replace_member "$folder" "$(host "$pod")")
    node=$(packed "$folder" "$name")
    exists "secrets/$NAME-folders" || object Secret "$NAME-folders" data </dev/null | api POST secrets >/dev/null
    printf '{"data": {"%s": "%s"}}' "$pod" "$node" | api PATCH "secrets/$NAME-folders" merge-patch+json >/dev/null
    echo "$pod now gets the node $name. It votes once it has caught up."
}

case ${1-} in
keep) keep ;;
take) take ;;
replace) replace "${2-}" ;;
*)
    fetch_keys
    mitr "$@"
    ;;
esac
