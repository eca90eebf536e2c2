// Uploads a table, adds to two rows and downloads it, with @grpc/grpc-js and its default settings.
//
//   npm install && node client.js HOST:PORT [PROTO_FOLDER]
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { promisify } from 'node:util';
import grpc from '@grpc/grpc-js';
import protoLoader from '@grpc/proto-loader';

const CHUNK_BYTES = 1 << 20;
const [address, protos = `${import.meta.dirname}/../../proto`] = process.argv.slice(2);

const definition = protoLoader.loadSync('tensorops/v1/service.proto', {
  includeDirs: [protos],
  keepCase: true,
  longs: String,
  enums: String,
});
const { TensorOps } = grpc.loadPackageDefinition(definition).tensorops.v1;
const client = new TensorOps(address, grpc.credentials.createInsecure());
const session = client.Session();
const replies = session[Symbol.asyncIterator]();

// Sends a request, then its streamed inputs' bytes. Returns the outputs' bytes.
async function execute(request, payload = new Uint8Array()) {
  session.write(request);
  for (let start = 0; start < payload.length; start += CHUNK_BYTES) {
    const data = payload.subarray(start, start + CHUNK_BYTES);
    if (!session.write({ data })) await once(session, 'drain');
  }
  const chunks = [];
  for (;;) {
    const { value: reply } = await replies.next();
    if (reply.error) throw new Error(reply.error.message);
    if (reply.data) chunks.push(reply.data);
    if (reply.last) return new Uint8Array(Buffer.concat(chunks));
  }
}

const name = `@example-${randomUUID()}`;
const [rows, width] = [32768, 64];
const table = Float32Array.from({ length: rows * width }, (_, i) => i);

await execute(
  {
    inputs: [{ name: 'table', dtype: 'DTYPE_F32', shape: [rows, width], streamed: true }],
    steps: [{ copy: { operand: 'table' }, results: [name] }],
  },
  new Uint8Array(table.buffer),
);
await execute({
  inputs: [
    { name: 'ids', dtype: 'DTYPE_I64', shape: [2], ints: [3, 7] },
    { name: 'one', dtype: 'DTYPE_F32', floats: [1] },
  ],
  steps: [
    { put: { operand: name, indices: 'ids', updates: 'one', combiner: 'COMBINER_ADD' }, results: [name] },
  ],
  // With a request id, sending this again after a lost connection would not add twice.
  request_id: randomUUID(),
});
const back = new Float32Array((await execute({ outputs: [name] })).buffer);
session.end();
await promisify(client.DeleteTensor).call(client, { name });
client.close();

const changed = new Set();
back.forEach((value, i) => value === table[i] || changed.add(Math.floor(i / width)));
console.log(`moved ${back.byteLength} bytes each way; rows changed: [${[...changed].join(', ')}]`);
