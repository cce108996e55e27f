import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { TurnsealError } from "../error.js";
import type { Link } from "./link.js";

const KEEP_ALIVE_MS = 30_000;

/** How to reach a server. */
export interface ConnectOptions {
  /** An admin's token. */
  token?: string;
  /** The certificates to trust instead of the system's, in PEM. */
  ca?: string;
  /** Gives up connecting. */
  signal?: AbortSignal;
}

/** Upgrades an HTTP request to the host protocol. */
export function upgrade(server: string | URL, options: ConnectOptions): Promise<Link> {
  const { token, ca, signal } = options;
  const url = new URL(server);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/api/host`;
  const headers = {
    connection: "Upgrade",
    upgrade: "turnseal-rpc",
    ...(token && { authorization: `Bearer ${token}` }),
  };
  return new Promise((resolve, reject) => {
    const client = url.protocol === "https:" ? https : http;
    const request = client.get(url, { headers, ca, signal, agent: false });
    request.on("upgrade", (_, socket, head) => {
      socket.unshift(head);
      resolve(linkOver(socket, url.origin));
    });
    request.on("response", (response) => {
      const { statusCode } = response;
      const kind = statusCode === 401 || statusCode === 403 ? "forbidden" : "disconnected";
      text(response).then((body) => {
        const message = `${url.origin} answered ${statusCode}: ${body.trim().slice(0, 500)}`;
        reject(new TurnsealError(kind, message));
      }, reject);
    });
    request.on("error", (cause) => {
      const message = `could not reach ${url.origin}: ${cause.message}`;
      reject(signal?.aborted ? cause : new TurnsealError("disconnected", message, { cause }));
    });
  });
}

function linkOver(socket: Socket, origin: string): Link {
  socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
  const ended = new Promise<string>((resolve) => {
    socket.on("error", ({ message }) => resolve(`the connection to ${origin} broke: ${message}`));
    socket.on("close", () => resolve(`${origin} closed the connection`));
  });
  return {
    incoming: socket,
    outgoing: socket,
    ended,
    hold: (isHeld) => void (isHeld ? socket.ref() : socket.unref()),
  };
}
