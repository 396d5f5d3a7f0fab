// Preloaded into server-everything, which has no option to listen on loopback alone.

import { Server } from "node:net";

const listen = Server.prototype.listen;

Server.prototype.listen = function (this: Server, port: unknown, ready: unknown): Server {
  return Reflect.apply(listen, this, [Number(port), "127.0.0.1", ready]);
};
