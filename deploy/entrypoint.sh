#!/bin/sh
# The image's entry point: makes a token at the first start, and then runs the server.
set -eu

token_file=${TENSOROPS_SERVER_TOKEN_FILE:-}
if [ -n "$token_file" ] && [ ! -e "$token_file" ]; then
  (umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$token_file.new")
  echo >>"$token_file.new"
  sync "$token_file.new"
  mv "$token_file.new" "$token_file"
  echo "Made a read-write token in $token_file" >&2
fi
exec tensorops-server "$@"
