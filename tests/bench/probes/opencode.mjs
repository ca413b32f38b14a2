import { connect } from "node:net";

async function server({ client }) {
  let id;
  const bench = connect(Number(process.env.PROBE_PORT), "127.0.0.1");
  bench.on("data", (text) => client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text: String(text) }] } }));
  return {
    async event({ event: { type, properties } }) {
      if (type !== "session.idle") return;
      id = properties.sessionID;
      bench.write(".");
    },
  };
}

export default { id: "probe", server };
