// Questions through the official Node SDKs: a JSON line in, a JSON line out. `clients.py` is its twin.
import process from "node:process";
import { createInterface } from "node:readline";

import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const openai = (proxy) => new OpenAI({ baseURL: `${proxy}/v1`, apiKey: "none", maxRetries: 0 });

const apis = {
  chat: {
    resource: (proxy) => openai(proxy).chat.completions,
    final: (stream) => stream.finalChatCompletion(),
    text: (completion) => completion.choices[0].message.content,
    delta: (chunk) => chunk.choices[0]?.delta.content ?? "",
  },
  responses: {
    resource: (proxy) => openai(proxy).responses,
    final: (stream) => stream.finalResponse(),
    text: (response) => response.output.find((item) => item.type === "message").content[0].text,
    delta: (event) => (event.type === "response.output_text.delta" ? event.delta : ""),
  },
  messages: {
    resource: (proxy) => new Anthropic({ baseURL: proxy, apiKey: "none", maxRetries: 0 }).messages,
    final: (stream) => stream.finalMessage(),
    text: (message) => message.content.map((block) => block.text ?? "").join(""),
    delta: (event) => event.delta?.text ?? "",
  },
};

async function ask({ proxy, api: name, way, request }) {
  const api = apis[name];
  const resource = api.resource(proxy);
  if (way === "whole") {
    const final = await resource.create(request);
    return { text: api.text(final), objects: [final] };
  }
  const stream = way === "helper" ? resource.stream(request) : await resource.create({ ...request, stream: true });
  const objects = [];
  for await (const event of stream) {
    objects.push(JSON.parse(JSON.stringify(event)));
  }
  if (way === "iterator") {
    return { text: objects.map(api.delta).join(""), objects };
  }
  const final = await api.final(stream);
  return { text: api.text(final), objects: [...objects, final] };
}

for await (const line of createInterface({ input: process.stdin })) {
  const seen = await ask(JSON.parse(line)).catch((error) => ({ error: error.stack }));
  process.stdout.write(`${JSON.stringify(seen)}\n`);
}
