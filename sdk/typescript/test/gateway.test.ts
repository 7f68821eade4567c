import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { DatabaseSync } from "node:sqlite";
import { afterEach, beforeEach, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { currentGrant, Gateway, Stale } from "../src/gateway.ts";

const testdata = new URL("../../testdata/", import.meta.url);
let gateway;

beforeEach(async () => {
  process.chdir(mkdtempSync(tmpdir() + "/callbound-"));
  copyFileSync(new URL("callbound.yaml", testdata), "callbound.yaml");
  sql(readFileSync(new URL("cases.sql", testdata), "utf8"));
  gateway = await Gateway.start("callbound.yaml", { caller: "alice" });
});

afterEach(async () => {
  await gateway.close();
  const site = process.cwd();
  process.chdir(tmpdir());
  rmSync(site, { recursive: true });
});

function sql(script) {
  const db = new DatabaseSync("cases.db", { timeout: 5000 });
  db.exec(script);
  db.close();
}

const callbound = (...args) => execFileSync("callbound", args, { encoding: "utf8" }).trim();
const recorded = () => callbound("log", "--json").split("\n").map((line) => JSON.parse(line).status);

test("a function runs only on a grant, with the source's spelling and the version", async () => {
  const ran = [];
  const exportCase = gateway.guard("export", ({ id }, context) => {
    ran.push([id, context]);
    return currentGrant().resources[0].version;
  });
  assert.equal(await exportCase({ id: "CASE-1" }, "context"), "7");
  assert.match(await exportCase({ id: "case-2" }), /^Denied/);
  assert.deepEqual(ran, [["case-1", "context"]]);
  assert.deepEqual(recorded(), ["succeeded", "denied"]);
});

test("filled arguments and repeats", async () => {
  const ran = [];
  const closeCase = gateway.guard("close_case", async ({ id, by }) => {
    ran.push(by);
    return { closed: id };
  });
  assert.match(await closeCase({ id: "case-1", by: "bob" }), /invalid/);
  assert.deepEqual(await closeCase({ id: "case-1" }), { closed: "case-1" });
  assert.match(await closeCase({ id: "case-1" }), /repeats.*\{"closed":"case-1"\}/s);
  assert.deepEqual(ran, ["alice"]);
});

test("values keep their types", async () => {
  const since = new Date();
  assert.equal(await gateway.guard("export", (args) => args.since)({ id: "case-1", since }), since);
});

test("a filtered result replaces the function's", async () => {
  const shown = JSON.stringify(await gateway.guard("search", () => [{ owner: "alice" }, { owner: "bob" }])({}));
  assert.ok(shown.includes("alice") && !shown.includes("bob"), shown);
});

test("an error is reported as what it is", async () => {
  const throwing = (error) => gateway.guard("export", () => Promise.reject(error))({ id: "case-1" });
  await assert.rejects(throwing(new RangeError("no")), RangeError);
  assert.match(await throwing(new Stale()), /changed/);
  assert.match(await throwing(new DOMException("late", "TimeoutError")), /may or may not/);
  assert.match(await gateway.guard("export", function* () { yield 1; })({ id: "case-1" }), /generator/);
  assert.deepEqual(recorded(), ["failed", "stale", "unknown", "failed"]);
});

test("a stale read discloses neither result nor error", async () => {
  const exportCase = gateway.guard("export", ({ fail }) => {
    sql("UPDATE cases SET rev = rev + 1");
    if (fail) throw new Error("SECRET");
    return "SECRET";
  });
  for (const fail of [false, true]) assert.doesNotMatch(await exportCase({ id: "case-1", fail }), /SECRET/);
  assert.deepEqual(recorded(), ["stale", "stale"]);
});

test("a late result is withheld", async (t) => {
  t.mock.method(console, "error", () => {});
  assert.doesNotMatch(await gateway.guard("hurry", () => setTimeout(1200, "SECRET"))({}), /SECRET/);
  assert.deepEqual(recorded(), ["unknown"]);
});

test("the caller is asked on each call", async () => {
  await gateway.close();
  const callers = ["zoë", "alice"];
  gateway = await Gateway.start("callbound.yaml", { caller: () => callers.shift() });
  const exportCase = gateway.guard("export", () => "done");
  assert.equal(await exportCase({ id: "case-3" }), "done");
  assert.match(await exportCase({ id: "case-3" }), /^Denied/);
});

test("nothing runs without the gateway", async (t) => {
  t.mock.method(console, "warn", () => {});
  await gateway.close();
  assert.match(await gateway.guard("export", () => assert.fail("it ran"))({ id: "case-1" }), /Nothing was done/);
});

test("a report waits for a restart", async (t) => {
  t.mock.method(console, "warn", () => {});
  const free = createServer().listen(0, "127.0.0.1");
  await once(free, "listening");
  const address = `127.0.0.1:${free.address().port}`;
  await once(free.close(), "close");
  appendFileSync("callbound.yaml", `listen: ${address}\n`);
  const secret = "0123456789abcdef0123456789abcdef";
  const serve = () => spawn("callbound", ["serve"], { env: { ...process.env, APP_SECRET: secret }, stdio: "ignore" });
  let server = serve();
  try {
    while (!(await fetch(`http://${address}/readyz`).then((response) => response.ok, () => false))) {
      assert.equal(server.exitCode, null);
      await setTimeout(50);
    }
    const remote = new Gateway(`http://${address}`, secret, { token: callbound("token", "--sub", "alice") });
    const closeCase = remote.guard("close_case", async () => {
      server.kill("SIGKILL");
      await once(server, "exit");
      server = serve();
      return "closed";
    });
    assert.equal(await closeCase({ id: "case-1" }), "closed");
    assert.deepEqual(recorded(), ["succeeded"]);
  } finally {
    if (server.kill("SIGKILL")) await once(server, "exit");
  }
});

test("a broken configuration or a missing program does not start", async () => {
  writeFileSync("broken.yaml", "tols: {}");
  await assert.rejects(Gateway.start("broken.yaml"), /did not start/);
  await assert.rejects(Gateway.start("callbound.yaml", { binary: "./absent" }), /install it/);
});
