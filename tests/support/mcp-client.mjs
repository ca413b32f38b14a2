// Drives `multi-harness mcp` with the protocol's official SDK. Prints the tools, and the reply to each call in argv.
// A string among the calls is written to the pipe `~/answer`, so that a task can end between two calls and no sooner.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const load = createRequire(`${process.argv[2]}/`);
const { Client } = load("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = load("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "any-client", version: "1" });
await client.connect(new StdioClientTransport({ command: "multi-harness", args: ["mcp"], env: process.env }));
const { tools } = await client.listTools();
const replies = [];
for (const args of JSON.parse(process.argv[3])) {
  if (typeof args === "string") {
    writeFileSync(`${process.env.HOME}/answer`, args);
    continue;
  }
  const { content, isError } = await client.callTool({ name: "multi_harness", arguments: args });
  replies.push(`${isError ? "[error] " : ""}${content[0].text}`);
}
console.log(JSON.stringify({ tools, replies }));
await client.close();
