// Uses the native heap from several threads: buffers, zlib, workers and a child.
const { execFileSync } = require("child_process");
const { createHash } = require("crypto");
const { once } = require("events");
const { promisify } = require("util");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");
const gzip = promisify(require("zlib").gzip);

async function digest(seed) {
  const buffers = Array.from({ length: 60 }, (_, i) => Buffer.alloc(9000 * i, `${seed} ${i}`));
  const packed = await Promise.all(buffers.map((buffer) => gzip(buffer)));
  return createHash("sha256").update(Buffer.concat(packed)).digest("hex");
}

if (isMainThread) {
  const workers = [1, 2, 3].map((seed) => new Worker(__filename, { workerData: seed }));
  Promise.all([digest(0), ...workers.map((worker) => once(worker, "message"))]).then((all) => {
    console.log(all.join("\n"));
    console.log(execFileSync("echo", ["done"]).toString().trim());
  });
} else {
  digest(workerData).then((text) => parentPort.postMessage(text));
}
