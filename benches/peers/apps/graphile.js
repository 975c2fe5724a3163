// graphile-worker. It has no steps, so each one's result goes into a table of the app's own.

import { Logger, makeWorkerUtils, run } from "graphile-worker";
import pg from "pg";
import { handle } from "./handler.js";
import { inGroups, listen } from "./receiver.js";
import { announce, settings } from "./settings.js";

const pgPool = new pg.Pool({ connectionString: settings.store, max: 16 });
pgPool.on("error", console.error);
pgPool.on("connect", (/** @type {NodeJS.EventEmitter} */ it) => it.on("error", console.error));
// It would log every job.
const logger = new Logger(() => () => {});

/** @returns {Promise<string[]>} */
async function heldJobs() {
  const { rows } = await pgPool.query(
    "SELECT ARRAY(SELECT id FROM graphile_worker.jobs WHERE (last_error IS NOT NULL) = $1) AS ids",
    [settings.task === "replay"],
  );
  return rows[0].ids;
}

async function receive() {
  const queue = await makeWorkerUtils({ pgPool, logger });
  await queue.migrate();
  await pgPool.query(
    "CREATE TABLE checkpoints (job_id bigint, step int, status int, PRIMARY KEY (job_id, step))",
  );
  await listen({
    store: inGroups((deliveries) =>
      queue.addJobs(
        deliveries.map(({ id, body }) => ({
          identifier: "order",
          payload: { body },
          jobKey: id,
          maxAttempts: 1,
        })),
      ),
    ),
    held: async () => (await heldJobs()).length,
    replay: async () =>
      queue.rescheduleJobs(await heldJobs(), { maxAttempts: 2, runAt: new Date() }),
  });
}

/**
 * @param {{ body: string }} payload
 * @param {{ job: { id: string } }} helpers
 */
function order({ body }, { job }) {
  return handle(JSON.parse(body), async (step, work) =>
    pgPool.query({
      name: "checkpoint",
      text: "INSERT INTO checkpoints VALUES ($1, $2, $3)",
      values: [job.id, step, await work()],
    }),
  );
}

// It fetches, completes and fails jobs in bulk only when told to.
const worker = {
  concurrentJobs: 64,
  pollInterval: 100,
  localQueue: { size: 500, refetchDelay: { durationMs: 50, threshold: 100 } },
  completeJobBatchDelay: 10,
  failJobBatchDelay: 10,
};

if (settings.role === "receiver") await receive();
else await run({ pgPool, logger, taskList: { order }, preset: { worker } });
announce();
