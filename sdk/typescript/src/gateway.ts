// The client of a gateway, and the wrapper that puts a function behind it.
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { userInfo } from "node:os";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { asJSON, reportOfError, reportOfValue, running, type Grant, type Report, type Resource } from "./grant.ts";

export { currentGrant, Stale, type Grant, type Resource } from "./grant.ts";

/** A value, or a function that is asked for it on each call. */
type PerCall<T> = T | (() => T | Promise<T>);
/** A caller's claims, or just the subject. */
export type Claims = string | { sub: string; [claim: string]: unknown };
/** The caller's own token or, where the upstream says `callers: trusted`, who the program says that it is. */
export type Identity = { token: PerCall<string>; caller?: never } | { caller: PerCall<Claims>; token?: never };

interface Reply extends Report {
  call_id?: string;
  message?: string;
}

interface Granted extends Reply {
  call_id: string;
  args: Record<string, unknown>;
  resources: Resource[];
  deadline: string;
}

const UNREACHABLE = "The tool cannot be used right now. Nothing was done, and it is safe to retry shortly.";
const UNREPORTED =
  "The call ran, but its outcome could not be recorded, so its result is withheld. " +
  "Do not repeat a change before you have checked whether it happened, and tell the user.";

/** A Callbound gateway that has this program as an `in_process` upstream. */
export class Gateway {
  #url: string;
  #secret: string;
  #identity: Identity;
  #child?: ChildProcess;

  constructor(url: string, secret: string, identity: Identity) {
    this.#url = url.replace(/\/$/, "");
    this.#secret = secret;
    this.#identity = identity;
  }

  /** Runs the gateway as a child process, which ends with this one. The default caller is the OS user. */
  static async start(
    config: string = "callbound.yaml",
    options: { caller?: PerCall<Claims>; binary?: string } = {},
  ): Promise<Gateway> {
    const binary = options.binary ?? "callbound";
    const child = spawn(binary, ["serve", "--child", `--config=${config}`], { stdio: ["pipe", "pipe", "inherit"] });
    await once(child, "spawn").catch((cause: unknown) => {
      throw new Error(`${binary} cannot be run: install it on the PATH, or give its path as binary`, { cause });
    });
    for await (const line of createInterface(child.stdout)) {
      const { url, secret } = JSON.parse(line) as { url: string; secret: string };
      const gateway = new Gateway(url, secret, { caller: options.caller ?? userInfo().username });
      gateway.#child = child;
      for (const handle of [child, child.stdin as Socket, child.stdout as Socket]) handle.unref();
      return gateway;
    }
    throw new Error(`${binary} did not start with ${config}; its standard error says why`);
  }

  /** Stops the gateway if `start` ran it. */
  async close(): Promise<void> {
    const child = this.#child;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    child.ref();
    child.stdin?.end();
    await once(child, "exit");
  }

  /**
   * Makes the function run only on a grant for the named tool. Otherwise it gives text for the model.
   * The first parameter has the model's arguments. Any others are the program's, and the gateway is not shown them.
   */
  guard<Args extends object, Rest extends unknown[], Result>(
    tool: string,
    run: (args: Args, ...rest: Rest) => Result,
  ): (args: Args, ...rest: Rest) => Promise<Awaited<Result> | string> {
    return async (args: Args, ...rest: Rest): Promise<Awaited<Result> | string> => {
      const sent = asJSON(args ?? {}) as Record<string, unknown>;
      const identity = await this.#identify();
      const answer = await this.#post(`/v1/grants/${encodeURIComponent(tool)}`, sent, identity);
      if (answer?.status !== "granted") return forModel<Awaited<Result>>(answer ?? { status: "unavailable", message: UNREACHABLE });
      const { call_id: callId, args: granted, resources, deadline } = answer as Granted;
      const grant: Grant = { callId, args: granted, resources, deadline: new Date(deadline) };

      const [ending] = await Promise.allSettled([
        running.run(grant, async () => run(withGranted(args, sent, granted), ...rest)),
      ]);
      const report = ending.status === "fulfilled" ? reportOfValue(ending.value) : reportOfError(ending.reason);
      const reply = await this.#report(grant, report, identity);

      // The function's own value or error goes on only if the gateway changed nothing of it.
      const unchanged = "result" in reply && isDeepStrictEqual({ status: reply.status, result: reply.result }, report);
      if (unchanged && ending.status === "rejected") throw ending.reason;
      if (unchanged && ending.status === "fulfilled" && reply.message === undefined) return ending.value as Awaited<Result>;
      return forModel<Awaited<Result>>(reply);
    };
  }

  async #identify(): Promise<Record<string, string>> {
    const { token, caller } = this.#identity;
    if (token !== undefined) return { Authorization: `Bearer ${typeof token === "function" ? await token() : token}` };
    const claims = typeof caller === "function" ? await caller() : caller;
    const text = JSON.stringify(typeof claims === "string" ? { sub: claims } : claims);
    const escape = (unit: string): string => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0");
    return { "Callbound-Caller": text.replace(/[^ -~]/g, escape) }; // A header is ASCII.
  }

  /** Tries until the deadline, since the gateway may be restarting. It takes a report only once. */
  async #report(grant: Grant, report: Report, headers: Record<string, string>): Promise<Reply> {
    for (;;) {
      const reply = await this.#post(`/v1/calls/${grant.callId}/outcome`, report, headers);
      if (reply?.call_id === grant.callId) return reply;
      if ((reply && reply.status !== "unavailable") || new Date() >= grant.deadline) {
        console.error(`callbound: the outcome of call ${grant.callId} was not taken: ${reply?.message ?? "no reply"}`);
        return { status: "unknown", message: UNREPORTED };
      }
      await setTimeout(250);
    }
  }

  /** Returns the gateway's reply, or undefined if none came. */
  async #post(path: string, body: object, headers: Record<string, string>): Promise<Reply | undefined> {
    try {
      const response = await fetch(this.#url + path, {
        method: "POST",
        headers: { ...headers, "Callbound-Executor": this.#secret, "Content-Type": "application/json" },
        body: JSON.stringify(body),
        redirect: "error",
        signal: AbortSignal.timeout(60_000),
      });
      const reply = (await response.json()) as Reply;
      return typeof reply.status === "string" ? reply : undefined;
    } catch (error) {
      // Only the name is logged: the error for a bad header quotes the token.
      console.warn(`callbound: no reply from the gateway to POST ${path}: ${(error as Error).name}`);
      return undefined;
    }
  }
}

/** Returns the granted arguments. One that the gateway left as it was keeps its type, such as Date. */
function withGranted<Args>(args: Args, sent: Record<string, unknown>, granted: Record<string, unknown>): Args {
  const entries = Object.entries(granted).map(([name, value]): [string, unknown] => {
    const original = (args as Record<string, unknown> | undefined)?.[name];
    return [name, isDeepStrictEqual(value, sent[name]) ? original : value];
  });
  return Object.fromEntries(entries) as Args;
}

/** Returns the result of a reply that has nothing more to say, and otherwise its text. */
function forModel<Result>(reply: Reply): Result | string {
  if (reply.message === undefined) return reply.result as Result;
  return "result" in reply ? `${reply.message}\n${JSON.stringify(reply.result)}` : reply.message;
}
