// BullMQ. It has no steps, so a job's progress stands for the last one that it has completed.

import { Queue, Worker } from "bullmq";
import { handle } from "./handler.js";
import { inGroups, listen } from "./receiver.js";
import { announce, settings } from "./settings.js";

/** @typedef {{ data: string, progress: number, updateProgress(to: number): Promise<void> }} Job */

const redis = new URL(settings.store);
const connection = { host: redis.hostname, port: Number(redis.port) };

async function receive() {
  const orders = new Queue("orders", { connection });
  await orders.waitUntilReady();
  await listen({
    store: inGroups((deliveries) =>
      orders.addBulk(
        deliveries.map(({ id, body }) => ({ name: "order", data: body, opts: { jobId: id } })),
      ),
    ),
    held: () => orders.getJobCountByTypes(settings.task === "replay" ? "failed" : "waiting"),
    replay: () => orders.retryJobs({ state: "failed" }),
  });
}

/** @param {Job} job */
function perform(job) {
  return handle(JSON.parse(job.data), async (step, work) => {
    if (step <= job.progress) return;
    await work();
    await job.updateProgress(step);
  });
}

if (settings.role === "receiver") await receive();
else await new Worker("orders", perform, { connection, concurrency: 128 }).waitUntilReady();
announce();
