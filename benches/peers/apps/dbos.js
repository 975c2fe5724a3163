// DBOS. A workflow that is started without a queue runs at once in this process, which is its faster way.

import { DBOS } from "@dbos-inc/dbos-sdk";
import { handle } from "./handler.js";
import { listen } from "./receiver.js";
import { announce, settings } from "./settings.js";

const QUEUE = "orders";
const CONNECTIONS = 32;
const onlyStores = settings.task === "acknowledge";

const workflow = DBOS.registerWorkflow(
  (/** @type {string} */ body) =>
    handle(JSON.parse(body), (step, work) => DBOS.runStep(work, { name: `step ${step}` })),
  { name: "order" },
);

/** @returns {Promise<{ workflowID: string }[]>} */
function heldWorkflows() {
  const status = onlyStores ? "ENQUEUED" : "ERROR";
  return DBOS.listWorkflows({ status, loadInput: false, loadOutput: false });
}

/** It has no bulk replay, so each connection forks one workflow after another. */
async function replay() {
  const failed = (await heldWorkflows()).values();
  async function forkSome() {
    for (const { workflowID } of failed) {
      await DBOS.forkWorkflow(workflowID, 0, { queueName: QUEUE });
    }
  }
  await Promise.all(Array.from({ length: CONNECTIONS }, forkSome));
}

DBOS.setConfig({
  name: "orders",
  systemDatabaseUrl: settings.store,
  systemDatabasePoolSize: CONNECTIONS,
  listenQueues: onlyStores ? [] : [QUEUE],
  logLevel: "error",
  enableOTLP: false,
  runAdminServer: false,
});
await DBOS.launch();
await DBOS.registerQueue(QUEUE, { workerConcurrency: 500, minPollingIntervalMs: 50 });

const queueName = onlyStores ? QUEUE : undefined;
await listen({
  store: ({ id, body }) => DBOS.startWorkflow(workflow, { workflowID: id, queueName })(body),
  held: async () => (await heldWorkflows()).length,
  replay,
});
announce();
