# The step that gives a host which lost its volume a new node, under Compose and Kubernetes alike.

fail() {
    echo "error: $*" >&2
    exit 2
}

# Takes the cluster's folder and the host. Prints the new node's name, which is also that of its folder.
replace_member() {
    added=$(mitr cluster add "$1" --host "$2" --replace --json) || exit
    echo "$added" | sed -n 's/.*"name": *"\(n[0-9]*\)".*/\1/p'
}
