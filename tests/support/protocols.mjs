// One streamed reply in each wire format. A reply is {text}, or a tool call {name, namespace, args}.
// Every request counts as 100 tokens in and 7 out.

function messages({ text, name, args }, id, model) {
  return [
    { type: "message_start", message: { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage: { input_tokens: 100, output_tokens: 0 } } },
    { type: "content_block_start", index: 0, content_block: name ? { type: "tool_use", id: `toolu_${id}`, name, input: {} } : { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: name ? { type: "input_json_delta", partial_json: args } : { type: "text_delta", text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: name ? "tool_use" : "end_turn" }, usage: { output_tokens: 7 } },
    { type: "message_stop" },
  ];
}

function responses({ text, name, namespace, args }, id) {
  const item = name
    ? { type: "function_call", id: `fc_${id}`, call_id: `call_${id}`, name, namespace, arguments: args }
    : { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text }] };
  return [
    { type: "response.created", response: { id: `resp_${id}` } },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { id: `resp_${id}`, usage: { input_tokens: 100, output_tokens: 7, total_tokens: 107 } } },
  ];
}

function chat({ text, name, args }, id, model) {
  const chunk = (choice, usage) => ({ id: `chat_${id}`, object: "chat.completion.chunk", model, choices: [{ index: 0, ...choice }], usage });
  const delta = name ? { tool_calls: [{ index: 0, id: `call_${id}`, type: "function", function: { name, arguments: args } }] } : { content: text };
  const usage = { prompt_tokens: 100, completion_tokens: 7, total_tokens: 107 };
  return [chunk({ delta: { role: "assistant", ...delta } }), chunk({ delta: {}, finish_reason: name ? "tool_calls" : "stop" }, usage), "[DONE]"];
}

export const PROTOCOLS = { "/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat };
