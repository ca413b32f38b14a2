// usage: token-server.mjs KEY CERTIFICATE REPLY
// Answers every request for a token with the JSON in REPLY, and all else with a 404. As a proxy it forwards nothing: it
// ends each tunnel itself. The port is printed, and it runs until its stdin ends.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";

const [key, cert, reply] = process.argv.slice(2).map((path) => readFileSync(path));

function answer(request, response) {
  const isForToken = request.method === "POST" && request.url.endsWith("/token");
  request.resume().on("end", () => {
    response.writeHead(isForToken ? 200 : 404, { "content-type": "application/json" }).end(isForToken ? reply : "{}");
  });
}

const secure = createSecureServer({ key, cert }, answer);
const server = createServer(answer).on("connect", (_, socket) => {
  socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
  secure.emit("connection", socket);
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
