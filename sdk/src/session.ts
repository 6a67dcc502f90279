// One session: its events, and who answers what it asks.

import type { CallOptions, Client } from "./client.js";
import { ConnectionLost, DaemonError } from "./errors.js";
import type { Notifications, ServerRequests, SessionEvent } from "./protocol.js";
import type { Params } from "./types.js";
import { Bell, unlessAborted, within } from "./waiting.js";

const MAX_UNREAD_EVENTS = 4096;
const MAX_UNREAD_BYTES = 8 * 2 ** 20;
const STOP_MS = 2000;

type Approval = ServerRequests["approval.request"];
type Question = ServerRequests["question.request"];
type Handler<Kind extends Approval | Question> = (
  request: Kind["params"],
  signal: AbortSignal,
) => Kind["result"] | Promise<Kind["result"]>;
type PromptOptions = Omit<Params<"session.prompt">, "sessionId" | "text"> & CallOptions;

export type Ask = Approval["params"] | Question["params"];
export type Terms = Omit<Params<"session.resume">, "sessionId" | "afterSeq" | "replay" | "backend">;

/**
 * A handler's signal is aborted once its request waits no more. One that throws declines. With no
 * handler, a request waits for another client.
 */
export interface Handlers {
  onApproval?: Handler<Approval>;
  onQuestion?: Handler<Question>;
}

/** Made by `client.create` and `client.resume`. One loop at a time may read its events. */
export class Session {
  readonly id: string;
  /** For the user, such as the settings that were skipped. */
  readonly notices: string[];
  readonly #client: Client;
  readonly #terms: Terms;
  readonly #handlers: Handlers;
  readonly #unread: { event: SessionEvent; bytes: number }[] = [];
  readonly #changed = new Bell();
  readonly #answering = new Map<string, AbortController>();
  #unreadBytes = 0;
  #cursor: number; // the `seq` of the last event put in `unread`
  #isCurrent = true; // else events are ignored, and asked for again from the cursor
  #resuming?: Promise<boolean>;
  #isRead = false;
  #isClosed = false; // in the daemon, by another client or for being idle
  #hasEnded = false;
  #failure?: Error;

  /** @internal */
  constructor(
    client: Client,
    id: string,
    notices: string[],
    cursor: number,
    terms: Terms,
    handlers: Handlers,
  ) {
    this.id = id;
    this.notices = notices;
    this.#client = client;
    this.#cursor = cursor;
    this.#terms = terms;
    this.#handlers = handlers;
  }

  /** Start or queue a turn, and return its id. */
  async prompt(text: string, { signal, ...rest }: PromptOptions = {}): Promise<string> {
    if (this.#hasEnded) throw this.#failure ?? new ConnectionLost("the session was left");
    if (this.#isClosed) await unlessAborted(this.resume(), signal);
    const params = { ...rest, sessionId: this.id, text };
    return (await this.#client.call("session.prompt", params, { signal })).turnId;
  }

  /** Prompt, and give the unread events up to this turn's end. Leaving early interrupts it. */
  async *turn(text: string, { signal, ...rest }: PromptOptions = {}): AsyncGenerator<SessionEvent> {
    let accepted: Promise<string> | undefined;
    let isDone = false;
    this.#beginReading();
    try {
      if (signal) await this.#client.ready(signal);
      accepted = this.prompt(text, rest); // not aborted once it is sent: the turn would run unseen
      const turnId = await unlessAborted(accepted, signal);
      while (!isDone) {
        const event = await this.#next(signal);
        if (!event) throw new ConnectionLost("the session was left before its turn ended");
        isDone = event.kind === "turn.done" && event.payload.turnId === turnId;
        yield event;
      }
    } finally {
      this.#isRead = false;
      if (accepted && !isDone && !this.#hasEnded) {
        // Awaited, since the caller may close the client next.
        const stopping = accepted.then((turnId) => this.interrupt(turnId));
        await within(STOP_MS, "stopping", (late) => unlessAborted(stopping, late)).catch(() => {});
      }
    }
  }

  /** Each event once, in order, across reconnections, until `leave`, `close` or the client's end. */
  async *events({ signal }: CallOptions = {}): AsyncGenerator<SessionEvent> {
    this.#beginReading();
    try {
      for (let event; (event = await this.#next(signal)); ) yield event;
    } finally {
      this.#isRead = false;
    }
  }

  async interrupt(turnId?: string): Promise<void> {
    await this.#client.call("session.interrupt", { sessionId: this.id, turnId });
  }

  /** Stop following. The session stays open, and its turn goes on. */
  async leave(): Promise<void> {
    if (this.#hasEnded) return;
    this.end();
    await this.#resuming; // or it would subscribe again
    // On this connection only: the next will not follow it.
    const unsubscribe = (signal: AbortSignal) =>
      this.#client.connection.call("session.unsubscribe", { sessionId: this.id }, { signal });
    await within(STOP_MS, "leaving", unsubscribe).catch(() => {});
  }

  /** Stop its turns and commands. It stays saved. */
  async close(): Promise<void> {
    await this.#resuming; // or it would open it again
    try {
      if (!this.#isClosed) await this.#client.call("session.close", { sessionId: this.id });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    await this.leave();
  }

  /** @internal */
  receive(event: SessionEvent, bytes: number): void {
    if (!this.#isCurrent) return;
    this.#cursor = event.seq;
    this.#unread.push({ event, bytes });
    this.#unreadBytes += bytes;
    // The rest stays in the daemon's log until these are read.
    this.#isCurrent =
      this.#unread.length < MAX_UNREAD_EVENTS && this.#unreadBytes < MAX_UNREAD_BYTES;
    this.#changed.ring();
  }

  /** @internal */
  hear(change: Notifications["sessions.changed"]["change"]): void {
    if (change === "closed") this.#isClosed = true;
    else if (this.#isClosed) void this.resume();
  }

  /** @internal False if the next daemon must be asked, which the client then sees to. */
  resume(): Promise<boolean> {
    return (this.#resuming ??= this.#resume());
  }

  /** @internal */
  end(failure?: Error): void {
    [this.#hasEnded, this.#failure] = [true, failure];
    this.#client.forget(this);
    for (const requestId of this.#answering.keys()) this.withdraw(requestId);
    this.#changed.ring();
  }

  /** @internal */
  withdraw(requestId: string): void {
    this.#answering.get(requestId)?.abort();
    this.#answering.delete(requestId);
  }

  /** @internal */
  async answer(request: Ask): Promise<void> {
    const { requestId } = request;
    const isApproval = "tool" in request;
    const { onApproval, onQuestion } = this.#handlers;
    const handler = (isApproval ? onApproval : onQuestion) as Handler<any> | undefined;
    if (!handler || this.#answering.has(requestId)) return;
    const answering = new AbortController();
    const { signal } = answering;
    this.#answering.set(requestId, answering);
    const method = isApproval ? "approval.respond" : "question.respond";
    const respond = (answer: any) => this.#client.call(method, { ...answer, requestId }, { signal });
    try {
      await respond(await handler(request, signal));
    } catch (error) {
      if (signal.aborted || error instanceof ConnectionLost) return;
      if (isNotFound(error)) return; // another was first
      process.emitWarning(`the handler of ${requestId} failed, so it is declined: ${error}`);
      await respond(isApproval ? { decision: "deny" } : { answers: [] }).catch(() => {});
    }
  }

  #beginReading(): void {
    if (this.#isRead) throw new Error("another loop is reading this session's events");
    this.#isRead = true;
  }

  /** Nothing, once the session has ended. */
  async #next(signal?: AbortSignal): Promise<SessionEvent | undefined> {
    if (!(this.#unread.length || this.#isCurrent || this.#hasEnded)) void this.resume();
    await this.#changed.until(() => this.#unread.length || this.#hasEnded, signal);
    if (this.#failure && !this.#unread.length) throw this.#failure;
    const first = this.#unread.shift();
    this.#unreadBytes -= first?.bytes ?? 0;
    return first?.event;
  }

  async #resume(): Promise<boolean> {
    const params = { ...this.#terms, sessionId: this.id, afterSeq: this.#cursor, replay: false };
    this.#isCurrent = false;
    const onResult = () => {
      [this.#isCurrent, this.#isClosed, this.#resuming] = [true, false, undefined];
    };
    try {
      await this.#client.connection.call("session.resume", params, { onResult });
    } catch (error) {
      this.#resuming = undefined;
      if (this.#client.noteIfGoing(error)) return false;
      this.end(error as Error);
    }
    return true;
  }
}

function isNotFound(error: unknown): boolean {
  return error instanceof DaemonError && error.code === "not_found";
}
