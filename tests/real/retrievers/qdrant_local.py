"""Qdrant's two routes that the tests use, served by its own client's local mode.

Requests are checked by the models that the client generates from Qdrant's OpenAPI file.
"""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from qdrant_client import QdrantClient, models

qdrant = QdrantClient(":memory:")
qdrant.create_collection("pages", {"dense": models.VectorParams(size=576, distance=models.Distance.COSINE)})


class Handler(BaseHTTPRequestHandler):
    def do_PUT(self) -> None:
        points = models.PointsList.model_validate_json(self.body()).points
        self.reply(qdrant.upsert("pages", points).model_dump_json())

    def do_POST(self) -> None:
        assert self.path == "/collections/pages/points/query", self.path
        request = models.QueryRequest.model_validate_json(self.body())
        (found,) = qdrant.query_batch_points("pages", [request])
        self.reply(found.model_dump_json())

    def do_GET(self) -> None:
        self.reply("true")

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers["content-length"]))

    def reply(self, result: str) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f'{{"status": "ok", "result": {result}}}'.encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
