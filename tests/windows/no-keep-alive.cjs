// Wine 8 lacks the socket options by which Node keeps a connection alive, and so fails the connection.
require("node:net").Socket.prototype.setKeepAlive = function () {
  return this;
};
