// Makes the call on each line of standard input, and prints its time and result.
// The first line that it prints is for connecting.
import { createInterface } from "node:readline";

const { connect } = await import(process.argv[2]);
const connecting = performance.now();
const client = await connect();
console.log(JSON.stringify([performance.now() - connecting, null]));
for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  const started = performance.now();
  const result = await client.call(method, params);
  console.log(JSON.stringify([performance.now() - started, result]));
}
client.close();
