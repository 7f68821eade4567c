// Prints what guarding adds to a function. With callbound on the PATH: node bench.ts
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { DatabaseSync } from "node:sqlite";
import { Gateway } from "./src/gateway.ts";

const testdata = new URL("../testdata/", import.meta.url);
const site = mkdtempSync(`${tmpdir()}/callbound-`);
copyFileSync(new URL("callbound.yaml", testdata), `${site}/callbound.yaml`);
const db = new DatabaseSync(`${site}/cases.db`);
db.exec(readFileSync(new URL("cases.sql", testdata), "utf8"));
db.close();

const gateway = await Gateway.start(`${site}/callbound.yaml`, { caller: "alice" });
const guarded = gateway.guard("export", ({ note }: { id: string; note: unknown }) => ({ exported: note }));

async function measure(name: string, note: unknown, calls: number): Promise<void> {
  const spent: number[] = [];
  const cpuBefore = process.cpuUsage();
  while (spent.length < calls) {
    const began = performance.now();
    const result = await guarded({ id: "case-1", note });
    spent.push(performance.now() - began);
    if (typeof result === "string") throw new Error(`a call failed: ${result}`);
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  const cpu = ((user + system) / 1000 / calls).toFixed(2);
  spent.sort((a, b) => a - b);
  const quantile = (share: number): string => spent[Math.floor(calls * share)].toFixed(2);
  console.log(`${name}: median ${quantile(0.5)} ms, p99 ${quantile(0.99)} ms, this process's CPU ${cpu} ms`);
}

try {
  await measure("small", "a note", 2000);
  await measure("100 KB each way", "x".repeat(100_000), 200);
  await measure("1 MB each way", "x".repeat(1_000_000), 30);
  const rows = Array.from({ length: 32_000 }, (_, id) => ({ id, name: `row ${id}` }));
  await measure("1 MB of rows each way", rows, 10);
} finally {
  await gateway.close();
  rmSync(site, { recursive: true });
}
