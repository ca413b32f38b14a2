// One streamed reply in each wire format. Every request counts as 100 tokens in and 7 out.

/**
 * One message of the model: its text blocks, and then perhaps a tool call.
 * @typedef {{ texts: string[], isCutOff?: boolean, call?: { name: string, namespace?: string, type?: string, args: string } }} Reply
 * @typedef {(reply: Reply, id: string, model: string) => (object | string)[]} Protocol
 */

/** @type {Protocol} */
function messages({ texts, isCutOff, call }, id, model) {
  const blocks = texts.map((text) => [{ type: "text", text: "" }, { type: "text_delta", text }]);
  if (call) blocks.push([{ type: "tool_use", id: `toolu_${id}`, name: call.name, input: {} }, { type: "input_json_delta", partial_json: call.args }]);
  const stop_reason = isCutOff ? "max_tokens" : call ? "tool_use" : "end_turn";
  return [
    { type: "message_start", message: { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage: { input_tokens: 100, output_tokens: 0 } } },
    ...blocks.flatMap(([content_block, delta], index) => [
      { type: "content_block_start", index, content_block },
      { type: "content_block_delta", index, delta },
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 7 } },
    { type: "message_stop" },
  ];
}

/** @type {Protocol} */
function responses({ texts, call }, id) {
  const items = texts.map((text, index) => ({ type: "message", id: `msg_${id}${index}`, role: "assistant", content: [{ type: "output_text", text }] }));
  if (call) {
    const input = call.type === "custom" ? { type: "custom_tool_call", input: call.args } : { type: "function_call", arguments: call.args };
    items.push({ ...input, id: `fc_${id}`, call_id: `call_${id}`, name: call.name, namespace: call.namespace });
  }
  return [
    { type: "response.created", response: { id: `resp_${id}` } },
    ...items.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
    { type: "response.completed", response: { id: `resp_${id}`, usage: { input_tokens: 100, output_tokens: 7, total_tokens: 107 } } },
  ];
}

/**
 * This format has no blocks, so the texts are lines of one.
 * @type {Protocol}
 */
function chat({ texts, call }, id, model) {
  const chunk = (choice, usage) => ({ id: `chat_${id}`, object: "chat.completion.chunk", model, choices: [{ index: 0, ...choice }], usage });
  const delta = { role: "assistant" };
  if (texts.length) delta.content = texts.join("\n");
  if (call) delta.tool_calls = [{ index: 0, id: `call_${id}`, type: "function", function: { name: call.name, arguments: call.args } }];
  const usage = { prompt_tokens: 100, completion_tokens: 7, total_tokens: 107 };
  return [chunk({ delta }), chunk({ delta: {}, finish_reason: call ? "tool_calls" : "stop" }, usage), "[DONE]"];
}

export const PROTOCOLS = { "/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat };
