// A connection to a home's daemon that outlasts the daemon's restarts.

import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread } from "node:worker_threads";

import { type CallHooks, Connection } from "./connection.js";
import { homeOf, isAlive, readHint, start } from "./daemon.js";
import { ConnectionLost, DaemonError } from "./errors.js";
import type { Notifications } from "./protocol.js";
import { type Ask, type Handlers, Session, type Terms } from "./session.js";
import type { Method, Params, Result } from "./types.js";
import { Bell, within } from "./waiting.js";

const CALL_MS = 30_000;
const MAX_STARTS = 3; // after one crash
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 500;

/** `stopped`: the daemon was stopped or cannot start, and the client waits for another. */
export type State = "connected" | "reconnecting" | "stopped" | "closed";

export interface ClientOptions {
  /** By default `$SNOWPEA_HOME`, or `~/.snowpea`. */
  home?: string;
  /** What sessions run with; by default this process's. */
  env?: Record<string, string | undefined>;
  /** The program that starts the daemon. */
  command?: string;
  /** Aborts connecting. */
  signal?: AbortSignal;
}

export interface CallOptions {
  /** Without one, a call gives up after 30 s. */
  signal?: AbortSignal;
}

type News = Notifications & { state: State };

/** Find the daemon, or start it. */
export async function connect(options: ClientOptions = {}): Promise<Client> {
  const client = new Client(options);
  const open = (signal: AbortSignal) => client.open(signal);
  await (options.signal ? open(options.signal) : within(CALL_MS, "connecting", open));
  return client;
}

export class Client {
  readonly home: string;
  /** @internal */
  connection!: Connection;
  readonly #command: string;
  readonly #env: Record<string, string>;
  readonly #sessions = new Map<string, Session>();
  readonly #asks = new Map<string, Ask>(); // of every session: the daemon announces each once
  readonly #news = new EventEmitter();
  readonly #changed = new Bell();
  readonly #closing = new AbortController();
  #state: State = "reconnecting";
  #expectsRestart = false; // the daemon has said that a client may start the next

  /** @internal */
  constructor({ home, env = process.env, command = "snowpea" }: ClientOptions) {
    this.home = homeOf(home);
    this.#command = command;
    this.#env = env as Record<string, string>; // JSON leaves out what is undefined
  }

  get state(): State {
    return this.#state;
  }

  get capabilities(): readonly string[] {
    return this.connection.capabilities;
  }

  /**
   * Any method. While the daemon is away, it waits. If the daemon goes before it answers, this
   * throws ConnectionLost, and the call may or may not have run; but one that is safe to repeat,
   * as a prompt is, is sent again.
   */
  call<M extends Method>(method: M, params: Params<M>, options?: CallOptions): Promise<Result<M>> {
    return this.#request(method, params, { signal: options?.signal });
  }

  /** Open a new session, in this process's environment and by default its directory. */
  async create(params: Partial<Params<"session.create">> & Handlers = {}, options?: CallOptions) {
    const { onApproval, onQuestion, workdir = ".", ...rest } = params;
    const request = { ...this.#terms(), ...rest, workdir: resolve(workdir) };
    let session!: Session;
    await this.#request("session.create", request, {
      signal: options?.signal,
      onResult: (opened) => (session = this.#follow(opened, 0, request, params)),
    });
    return session;
  }

  /** Follow a live or saved session, from `afterSeq` or else from now. */
  async resume(params: Omit<Params<"session.resume">, "replay"> & Handlers, options?: CallOptions) {
    const { onApproval, onQuestion, ...rest } = params;
    const request = { ...this.#terms(), ...rest, replay: false };
    let session!: Session;
    await this.#request("session.resume", request, {
      signal: options?.signal,
      onResult: (opened) => (session = this.#follow(opened, opened.seq, request, params)),
    });
    return session;
  }

  /** Listen to one notification, or to `state`. Returns what ends that. */
  on<Name extends keyof News>(name: Name, listener: (news: News[Name]) => void): () => void {
    // Apart, so that a listener which throws breaks nothing here.
    const apart = (news: News[Name]) => queueMicrotask(() => listener(news));
    this.#news.on(name, apart);
    return () => void this.#news.off(name, apart);
  }

  /** Disconnect. Sessions stay open, and their turns go on, unless they are `headless`. */
  close(): void {
    this.#closing.abort(new ConnectionLost("the client was closed"));
    this.#setState("closed");
    for (const session of this.#sessions.values()) session.end();
    this.connection.close();
  }

  /** @internal */
  async open(signal: AbortSignal): Promise<void> {
    let connection = await this.#find(signal).catch(() => undefined);
    if (!connection) {
      await start(this.#command, this.home, signal);
      connection = await this.#find(signal);
    }
    if (!connection) throw new ConnectionLost("the daemon stopped as it started");
    await this.#adopt(connection);
    void this.#stayConnected();
  }

  /** @internal */
  async ready(signal: AbortSignal): Promise<void> {
    const isReady = () => this.#state === "connected" && this.connection.isOpen;
    await this.#changed.until(() => isReady() || this.#state === "closed", signal);
    this.#closing.signal.throwIfAborted();
  }

  /** @internal Whether the error says that this daemon is going. Calls then wait for the next. */
  noteIfGoing(error: unknown): boolean {
    const code = error instanceof DaemonError ? error.code : "lost";
    if (!["lost", "stopping", "restarting"].includes(code)) return false;
    this.#expectsRestart ||= code === "restarting";
    if (this.#state === "connected") this.#setState("reconnecting");
    return true;
  }

  /** @internal */
  forget(session: Session): void {
    if (this.#sessions.get(session.id) === session) this.#sessions.delete(session.id);
  }

  #request<M extends Method>(method: M, params: Params<M>, hooks: CallHooks<M>) {
    const { promptId, turnId } = params as { promptId?: string; turnId?: string };
    const isPrompt = method === "session.prompt" || method === "turn.start";
    const isRepeatable = isPrompt || (method === "session.interrupt" && turnId);
    const sent = isPrompt ? { ...params, promptId: promptId || randomUUID() } : params;
    const send = async (signal: AbortSignal) => {
      for (;;) {
        await this.ready(signal);
        try {
          return await this.connection.call(method, sent, { ...hooks, signal });
        } catch (error) {
          const isRestart = error instanceof DaemonError && error.code === "restarting";
          if (isRestart) this.noteIfGoing(error);
          else if (!(isRepeatable && error instanceof ConnectionLost)) throw error;
        }
      }
    };
    return hooks.signal ? send(hooks.signal) : within(CALL_MS, method, send);
  }

  #terms(): Terms {
    // To read the mask is to set it for a moment: here a strict one, which only this thread may.
    const umask = isMainThread ? process.umask(0o077) : process.umask();
    if (isMainThread) process.umask(umask);
    return { env: this.#env, umask };
  }

  #follow(
    opened: Result<"session.create" | "session.resume">,
    cursor: number,
    request: Terms,
    handlers: Handlers,
  ): Session {
    const { env, umask, headless, canAsk, trust, allow, deny, addDirs } = request;
    const terms = { env, umask, headless, canAsk, trust, allow, deny, addDirs };
    this.#sessions.get(opened.sessionId)?.end(new ConnectionLost("it was resumed again"));
    const session = new Session(this, opened.sessionId, opened.notices, cursor, terms, handlers);
    this.#sessions.set(session.id, session);
    // Later, so that a handler can use the session that it was given to.
    setImmediate(() => this.#asks.forEach((ask) => this.#offer(ask)));
    return session;
  }

  #offer(ask: Ask): void {
    void this.#sessions.get(ask.sessionId)?.answer(ask);
  }

  #withdraw(requestId: string): void {
    const ask = this.#asks.get(requestId);
    if (ask) this.#sessions.get(ask.sessionId)?.withdraw(requestId);
    this.#asks.delete(requestId);
  }

  #hear(method: string, params: any, bytes: number): void {
    // A request is treated as its announcement, and answered by a call, which reports mistakes.
    if (method.endsWith(".request")) {
      return this.#hear(method.replace("request", "pending"), { request: params }, bytes);
    }
    if (method === "session.event") this.#sessions.get(params.sessionId)?.receive(params, bytes);
    else if (method === "sessions.changed") {
      for (const id of params.sessionIds) this.#sessions.get(id)?.hear(params.change);
    } else if (method === "approval.pending" || method === "question.pending") {
      this.#asks.set(params.request.requestId, params.request);
      this.#offer(params.request);
    } else if (method.endsWith(".resolved")) this.#withdraw(params.requestId);
    this.#news.emit(method, params);
  }

  #setState(state: State): void {
    if (this.#state === state || this.#state === "closed") return;
    this.#state = state;
    this.#news.emit("state", state);
    this.#changed.ring();
  }

  async #find(signal: AbortSignal): Promise<Connection | undefined> {
    const hint = await readHint(this.home);
    return hint && isAlive(hint) ? Connection.open(hint, signal) : undefined;
  }

  /** The daemon runs calls concurrently, so none may overtake the resume that it needs. */
  async #adopt(connection: Connection): Promise<void> {
    this.connection = connection;
    this.#expectsRestart = false;
    connection.onMessage = (method, params, bytes) => this.#hear(method, params, bytes);
    const resumed = [...this.#sessions.values()].map((session) => session.resume());
    if ((await Promise.all(resumed)).every(Boolean)) this.#setState("connected");
  }

  async #stayConnected(): Promise<void> {
    for (;;) {
      await this.connection.ended;
      this.#setState("reconnecting");
      for (const id of this.#asks.keys()) this.#withdraw(id); // survivors are announced again
      const next = await this.#next(this.#closing.signal).catch(() => undefined);
      if (!next || this.#closing.signal.aborted) return next?.close();
      await this.#adopt(next);
    }
  }

  /** A daemon that crashed is started again. One that was stopped is only waited for. */
  async #next(signal: AbortSignal): Promise<Connection> {
    let startsLeft = MAX_STARTS;
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      await sleep(pause, undefined, { signal });
      const connection = await this.#find(signal).catch(() => undefined);
      if (connection) return connection;
      if (startsLeft > 0 && (this.#expectsRestart || (await readHint(this.home)))) {
        startsLeft--;
        await start(this.#command, this.home, signal).catch(() => {});
      } else this.#setState("stopped");
    }
  }
}
