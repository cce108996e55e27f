export { type Generate, type ReplyOptions, TurnsealChats } from "./chats.js";
