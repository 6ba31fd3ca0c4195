#!/bin/sh
# Three voters in three regions, of which the first holds the lead while it is healthy, and a non-voting member
# that decides for a fourth. Set the hosts below, then:
#
#   three-regions.sh init DIR POLICY    writes DIR/n1, n2 and n3; move each to its host and serve it there
#   three-regions.sh add DIR            once those run, writes DIR/n4; move it and serve it likewise
#
# DIR keeps the authority's key and the administrator's token, and belongs on none of the hosts.
set -eu

: "${FRANKFURT:=frankfurt.example.com}" "${DUBLIN:=dublin.example.com}" "${VIRGINIA:=virginia.example.com}"
: "${SINGAPORE:=singapore.example.com}" "${PORT:=7400}"

case ${1-}:$# in
init:3)
    mitr init "$2" --policy "$3" --port "$PORT" --host "$FRANKFURT" "$DUBLIN" "$VIRGINIA" \
        --region frankfurt dublin virginia --prefer-region frankfurt
    ;;
add:2)
    MITR_URL=https://$FRANKFURT:$PORT,https://$DUBLIN:$PORT,https://$VIRGINIA:$PORT \
        MITR_TOKEN=$(cat "$2/admin.token") MITR_CA=$2/ca.pem \
        mitr cluster add "$2" --host "$SINGAPORE" --region singapore --no-vote
    ;;
*)
    echo "usage: $0 init DIR POLICY, or $0 add DIR" >&2
    exit 2
    ;;
esac
