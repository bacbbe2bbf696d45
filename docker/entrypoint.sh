#!/bin/sh
# Starts the daemon. The first start makes its token.
set -eu
if [ ! -s "$COSTATE_TOKEN_FILE" ]; then
    (umask 077; od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$COSTATE_TOKEN_FILE")
    echo "Made a token." >&2
fi
echo "The token is in $COSTATE_TOKEN_FILE; read it with: docker exec $(uname -n) cat $COSTATE_TOKEN_FILE" >&2
exec costated "$@"
