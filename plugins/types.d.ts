// The little that the plugins rely on of each harness's own API.
import type { Message } from "./wire.mjs";

export interface Pi {
  on(event: string, handler: (event: Message, ctx: Message) => unknown): void;
  registerTool(tool: Message): void;
  setModel(model: Message): Promise<boolean>;
  setThinkingLevel(level: string): void;
  sendUserMessage(text: string, options?: { deliverAs: "steer" | "followUp" }): void;
  sendMessage(message: Message, options: { triggerTurn: boolean; deliverAs: "followUp" }): void;
}

type Reply = Promise<{ data?: any; error?: unknown }>;

export interface OpenCodeInput {
  directory: string;
  client: {
    session: Record<"create" | "get" | "list" | "promptAsync" | "abort", (request?: Message) => Reply>;
    tui: { publish(request: Message): Reply };
    postSessionIdPermissionsPermissionId(request: Message): Reply;
  };
}

export type OpenCodeHooks = Record<string, ((input: Message, output: Message) => Promise<void>) | Message>;

export interface ClaudeEngine {
  env: { get(name: string): Promise<string | undefined> };
  process: {
    open(options: { argv: string[] }): Promise<{ token: string }>;
    send(options: { token: string; text: string }): Promise<unknown>;
    read(options: { token: string }): Promise<{ stream: string; text: string } | { exit: unknown }>;
  };
  prompt: { submit(prompt: { text: string; asUser?: true; wait?: boolean }): Promise<{ drop?: string }> };
  session: {
    id(): Promise<string>;
    model(): Promise<string>;
    usage(): Promise<{ cost?: { usd: number }; context: Message; rateLimits: Message[] }>;
  };
  turn: { abort(turn: { turnId: string }): Promise<unknown> };
}

type ClaudeHook = ($: ClaudeEngine, event: Message, next: (event: Message) => Promise<unknown>) => Promise<unknown>;

type ClaudeStream = AsyncIterable<Message> & { result: Promise<Message> };
type ClaudeStreamHook = ($: ClaudeEngine, event: Message, next: (event: Message) => ClaudeStream) => AsyncGenerator<Message, Message>;

export interface ClaudeOn {
  (event: "turn.step", hook: ClaudeStreamHook): void;
  (event: string, hook: ClaudeHook): void;
  (event: string, matcher: Message, hook: ClaudeHook): void;
}
