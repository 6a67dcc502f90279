// One WebSocket to one daemon.

import { once } from "node:events";
import WebSocket from "ws";

import type { Hint } from "./daemon.js";
import { ConnectionLost, DaemonError } from "./errors.js";
import { PROTOCOL_VERSION } from "./protocol.js";
import type { Method, Params, Result } from "./types.js";

const HELLO_MS = 5000;
const MAX_CALL_BYTES = 31 * 2 ** 20; // the daemon hangs up on a frame of 32 MiB

export interface CallHooks<M extends Method> {
  signal?: AbortSignal;
  /** Runs before any later message is read, which code after an `await` does not. */
  onResult?: (result: Result<M>) => void;
}

export class Connection {
  readonly ended: Promise<void>;
  onMessage: (method: string, params: any, bytes: number) => void = () => {};
  capabilities: string[] = [];
  readonly #socket: WebSocket;
  readonly #waiting = new Map<number, (error?: Error, result?: any) => void>();
  #lastId = 0;

  private constructor(port: number) {
    this.#socket = new WebSocket(`ws://127.0.0.1:${port}/ws`, { maxPayload: 0 });
    this.#socket.on("message", (data: Buffer) => this.#receive(data));
    this.#socket.on("error", () => {}); // "close" follows
    this.ended = new Promise<void>((resolve) => this.#socket.on("close", resolve)).then(() => {
      const lost = new ConnectionLost("the daemon went away before it answered");
      for (const settle of this.#waiting.values()) settle(lost);
    });
  }

  static async open({ port, token }: Hint, signal: AbortSignal): Promise<Connection> {
    const connection = new Connection(port);
    const deadline = setTimeout(() => connection.close(), HELLO_MS);
    try {
      await once(connection.#socket, "open", { signal });
      const hello = { token, clientVersion: "typescript", protocolVersion: PROTOCOL_VERSION };
      const welcome = await connection.call("system.hello", hello, { signal });
      connection.capabilities = welcome.capabilities;
      return connection;
    } catch (cause) {
      connection.close();
      signal.throwIfAborted();
      if (cause instanceof DaemonError) throw cause;
      throw new ConnectionLost("the daemon does not answer", { cause });
    } finally {
      clearTimeout(deadline);
    }
  }

  get isOpen(): boolean {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  call<M extends Method>(method: M, params: Params<M>, hooks: CallHooks<M> = {}) {
    const { signal, onResult } = hooks;
    return new Promise<Result<M>>((resolve, reject) => {
      signal?.throwIfAborted();
      if (!this.isOpen) throw new ConnectionLost("the daemon has gone away");
      const id = ++this.#lastId;
      const frame = JSON.stringify({ jsonrpc: "2.0", id, method, params });
      if (Buffer.byteLength(frame) > MAX_CALL_BYTES) {
        throw new DaemonError("invalid_params", `the request is over ${MAX_CALL_BYTES >> 20} MiB`);
      }
      const abort = () => settle(signal?.reason);
      const settle = (error?: Error, result?: any) => {
        this.#waiting.delete(id);
        signal?.removeEventListener("abort", abort);
        if (error !== undefined) return reject(error);
        onResult?.(result);
        resolve(result);
      };
      signal?.addEventListener("abort", abort);
      this.#waiting.set(id, settle);
      this.#socket.send(frame);
    });
  }

  close(): void {
    this.#socket.terminate();
  }

  #receive(frame: Buffer): void {
    const { id, method, params, result, error } = JSON.parse(frame.toString());
    if (method) return this.onMessage(method, params, frame.length);
    const refusal = error && new DaemonError(error.data?.code ?? "internal", error.message);
    this.#waiting.get(id)?.(refusal, result);
  }
}
