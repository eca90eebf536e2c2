#!/usr/bin/env bash
# Stores a table and takes two rows, with grpcurl and the server's reflection: client.sh HOST:PORT
set -euo pipefail

address=$1
name=@example-$$-$RANDOM

call() { grpcurl -plaintext -d @ "$address" "tensorops.v1.TensorOps/$1"; }

call Execute <<END
{"inputs": [{"name": "table", "dtype": "DTYPE_F32", "shape": [3, 2], "floats": [0, 1, 2, 3, 4, 5]}],
 "steps": [{"copy": {"operand": "table"}, "results": ["$name"]}]}
END

call Execute <<END
{"inputs": [{"name": "ids", "dtype": "DTYPE_I64", "shape": [2], "ints": [2, 0]}],
 "steps": [{"take": {"operand": "$name", "indices": "ids"}}],
 "readable": true}
END

call DeleteTensor <<<"{\"name\": \"$name\"}"
