import { connect } from "node:net";

export default function (pi) {
  const bench = connect(process.env.PROBE_PORT, "127.0.0.1").on("data", (text) => pi.sendUserMessage(String(text)));
  pi.on("agent_settled", () => void bench.write("."));
}
