// These are installed only for a benchmark, so the type check takes their exports on trust.
declare module "@dbos-inc/dbos-sdk";
declare module "@restatedev/restate-sdk";
declare module "bullmq";
declare module "graphile-worker";
declare module "pg";
declare module "undici";
