// A mod has no sockets, so a child holds the connection.
let token;

async function listen($) {
  for (let read = await $.process.read({ token }); "text" in read; read = await $.process.read({ token })) {
    void $.prompt.submit({ text: read.text, asUser: true });
  }
}

export function register(on) {
  on("session.start", async ($, event, next) => {
    const result = await next(event);
    const port = await $.env.get("PROBE_PORT");
    ({ token } = await $.process.open({ argv: ["bash", "-c", `exec 3<>/dev/tcp/127.0.0.1/${port}; cat <&3 & cat >&3`] }));
    void listen($);
    return result;
  });
  on("turn.complete", async ($, event, next) => {
    await $.process.send({ token, text: "." });
    return next(event);
  });
}
