// Each wire format's streamed reply, and its provider's errors. A request counts as 100 tokens in and 7 out.

/**
 * One message of the model: its thoughts, its text blocks, and then its tool calls.
 * @typedef {object} Reply
 * @property {string[]} thoughts
 * @property {string[]} texts
 * @property {{ name: string, namespace?: string, type?: string, args: string }[]} calls
 * @property {"limit" | "refuse"} [stop] why it ends early
 * @property {string} [finish] a reason in place of the right one
 * @property {number} inputTokens
 */

/** @typedef {{ error: object, headers?: Record<string, string | number> }} Refusal */

/**
 * @typedef {object} Protocol
 * @property {(reply: Reply, id: string, model: string) => (object | string)[]} events
 * @property {(text: string, id: string, model: string) => object[]} unfinished a stream up to the middle of a text
 * @property {(resetsAt: number, inSeconds: number) => Refusal} usageLimit
 * @property {Refusal} expiredLogin
 * @property {(body: object, path: string) => object} [asMessages] a request, put into the Messages format
 */

/** @type {(text: string) => Reply} */
const saying = (text) => ({ thoughts: [], texts: [text], calls: [], inputTokens: 100 });

/** @type {Protocol} */
const messages = {
  events({ thoughts, texts, calls, stop, inputTokens }, id, model) {
    const blocks = [
      ...thoughts.map((thinking) => [{ type: "thinking", thinking: "", signature: "" }, { type: "thinking_delta", thinking }, { type: "signature_delta", signature: id }]),
      ...texts.map((text) => [{ type: "text", text: "" }, { type: "text_delta", text }]),
      ...calls.map(({ name, args }, index) => [{ type: "tool_use", id: `toolu_${id}${index}`, name, input: {} }, { type: "input_json_delta", partial_json: args }]),
    ];
    const stop_reason = { limit: "max_tokens", refuse: "refusal" }[stop] ?? (calls.length ? "tool_use" : "end_turn");
    return [
      { type: "message_start", message: { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage: { input_tokens: inputTokens, output_tokens: 0 } } },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 7 } },
      { type: "message_stop" },
    ];
  },
  unfinished: (text, id, model) => messages.events(saying(text), id, model).slice(0, 3),
  usageLimit: (resetsAt, inSeconds) => ({
    error: { type: "rate_limit_error", message: "This request would exceed your account's rate limit." },
    headers: {
      "anthropic-ratelimit-unified-status": "rejected",
      "anthropic-ratelimit-unified-reset": resetsAt,
      "anthropic-ratelimit-unified-representative-claim": "five_hour",
      "anthropic-ratelimit-unified-5h-utilization": 1,
      "anthropic-ratelimit-unified-5h-reset": resetsAt,
      "retry-after": inSeconds,
    },
  }),
  expiredLogin: { error: { type: "authentication_error", message: "OAuth token has expired." } },
};

/** @type {Protocol} */
const responses = {
  events({ thoughts, texts, calls, stop, inputTokens }, id) {
    const items = [
      ...thoughts.map((text, index) => ({ type: "reasoning", id: `rs_${id}${index}`, summary: [{ type: "summary_text", text }] })),
      ...texts.map((text, index) => ({ type: "message", id: `msg_${id}${index}`, role: "assistant", content: [{ type: "output_text", text }] })),
      ...calls.map(({ name, namespace, type, args }, index) => ({
        ...(type === "custom" ? { type: "custom_tool_call", input: args } : { type: "function_call", arguments: args }),
        id: `fc_${id}${index}`,
        call_id: `call_${id}${index}`,
        name,
        namespace,
      })),
    ];
    const response = { id: `resp_${id}`, usage: { input_tokens: inputTokens, output_tokens: 7, total_tokens: inputTokens + 7 } };
    const reason = { limit: "max_output_tokens", refuse: "content_filter" }[stop];
    return [
      { type: "response.created", response: { id: response.id } },
      ...items.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
      reason ? { type: "response.incomplete", response: { ...response, status: "incomplete", incomplete_details: { reason } } } : { type: "response.completed", response },
    ];
  },
  unfinished: (delta, id) => [
    { type: "response.created", response: { id: `resp_${id}` } },
    { type: "response.output_item.added", output_index: 0, item: { type: "message", id: `msg_${id}`, role: "assistant", content: [] } },
    { type: "response.output_text.delta", output_index: 0, content_index: 0, item_id: `msg_${id}`, delta },
  ],
  usageLimit: (resetsAt) => ({
    error: { type: "usage_limit_reached", message: "The usage limit has been reached", plan_type: "plus", resets_at: resetsAt },
    headers: { "x-codex-primary-used-percent": 100, "x-codex-primary-window-minutes": 300, "x-codex-primary-reset-at": resetsAt },
  }),
  expiredLogin: { error: { type: "invalid_request_error", code: "token_expired", message: "Your authentication token has expired." } },
};

/**
 * This format has no blocks, so the texts are lines of one. Its subscription is OpenCode Go, which pi knows too.
 * @type {Protocol}
 */
const chat = {
  events({ thoughts, texts, calls, stop, finish, inputTokens }, id, model) {
    const chunk = (choice, usage) => ({ id: `chat_${id}`, object: "chat.completion.chunk", model, choices: [{ index: 0, ...choice }], usage });
    const delta = { role: "assistant" };
    if (thoughts.length) delta.reasoning_content = thoughts.join("\n");
    if (texts.length) delta.content = texts.join("\n");
    if (calls.length) delta.tool_calls = calls.map(({ name, args }, index) => ({ index, id: `call_${id}${index}`, type: "function", function: { name, arguments: args } }));
    const usage = { prompt_tokens: inputTokens, completion_tokens: 7, total_tokens: inputTokens + 7 };
    const finish_reason = finish ?? { limit: "length", refuse: "content_filter" }[stop] ?? (calls.length ? "tool_calls" : "stop");
    return [chunk({ delta }), chunk({ delta: {}, finish_reason }, usage), "[DONE]"];
  },
  unfinished: (text, id, model) => chat.events(saying(text), id, model).slice(0, 1),
  usageLimit: (_, inSeconds) => ({
    error: { type: "GoUsageLimitError", message: "Subscription quota exceeded." },
    headers: { "retry-after": inSeconds },
  }),
  expiredLogin: responses.expiredLogin,
};

/** @type {Protocol} */
const gemini = {
  asMessages({ contents, tools = [] }, path) {
    const blockOf = ({ text, functionCall, functionResponse }) => {
      if (functionResponse) return { type: "tool_result", content: JSON.stringify(functionResponse.response) };
      return functionCall ? { type: "tool_use" } : { text };
    };
    return {
      model: path.match(/models\/(.*):/)[1],
      messages: contents.map(({ role, parts }) => ({ role: role === "model" ? "assistant" : "user", content: parts.map(blockOf) })),
      tools: tools.flatMap(({ functionDeclarations }) => functionDeclarations ?? []),
    };
  },
  events({ thoughts, texts, calls, stop, inputTokens }, id, model) {
    const parts = [
      ...thoughts.map((text) => ({ text, thought: true })),
      ...texts.map((text) => ({ text })),
      ...calls.map(({ name, args }) => ({ functionCall: { name, args: JSON.parse(args) } })),
    ];
    const finishReason = { limit: "MAX_TOKENS", refuse: "SAFETY" }[stop] ?? "STOP";
    const usageMetadata = { promptTokenCount: inputTokens, candidatesTokenCount: 7, totalTokenCount: inputTokens + 7 };
    return [{ responseId: id, modelVersion: model, candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata }];
  },
  unfinished: (text) => [{ candidates: [{ content: { role: "model", parts: [{ text }] } }] }],
  usageLimit: (_, inSeconds) => ({
    error: {
      code: 429,
      status: "RESOURCE_EXHAUSTED",
      message: "You have exhausted your daily quota on this model.",
      details: [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${inSeconds}s` }],
    },
  }),
  expiredLogin: { error: { code: 401, status: "UNAUTHENTICATED", message: "The access token has expired." } },
};

/** By the request's path, or by what follows the colon in it. */
export const PROTOCOLS = { "/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat, streamGenerateContent: gemini };
